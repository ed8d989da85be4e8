import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.ql.hooks.ExecuteWithHookContext;
import org.apache.hadoop.hive.ql.hooks.HookContext;
import org.apache.hadoop.hive.ql.session.SessionState;

/** Runs each line of its input in an embedded Hive, and prints `=ok` or `=failed` for it. */
public final class RunHive {
    private RunHive() {}

    public static void main(String[] arguments) throws Exception {
        // Or Hive's threads would keep it alive.
        Thread.currentThread().setUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        HiveConf conf = EmbeddedHive.start();
        SessionState.start(conf);
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            if (line.startsWith("SET ")) {
                conf.set(line.substring(4, line.indexOf('=')), line.substring(line.indexOf('=') + 1));
            } else if (line.startsWith("MEANWHILE ")) {
                Meanwhile.STATEMENT.set(line.substring(10));
            } else if (!succeeds(conf, line)) {
                System.out.println("=failed");
                continue;
            }
            System.out.println("=ok");
        }
        System.exit(0);
    }

    private static boolean succeeds(HiveConf conf, String statement) {
        conf.set("hive.query.id", "query-" + System.nanoTime());
        return EmbeddedHive.succeeds(conf, statement);
    }

    /** As a pre hook, it has another session run a statement between this one's planning and its end. */
    public static final class Meanwhile implements ExecuteWithHookContext {
        static final AtomicReference<String> STATEMENT = new AtomicReference<>();

        @Override
        public void run(HookContext context) throws InterruptedException {
            String statement = STATEMENT.getAndSet(null);
            if (statement != null) {
                Thread session = new Thread(() -> {
                    HiveConf conf = new HiveConf();
                    SessionState.start(conf);
                    if (!succeeds(conf, statement)) {
                        Runtime.getRuntime().halt(1);
                    }
                });
                session.start();
                session.join();
            }
        }
    }

    /** As a second post hook, it fails the statement before its commit. */
    public static final class Veto implements ExecuteWithHookContext {
        @Override
        public void run(HookContext context) {
            throw new IllegalStateException("vetoed");
        }
    }
}
