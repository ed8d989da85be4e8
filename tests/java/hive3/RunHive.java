import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;
import org.apache.hadoop.hive.ql.DriverFactory;
import org.apache.hadoop.hive.ql.IDriver;
import org.apache.hadoop.hive.ql.hooks.ExecuteWithHookContext;
import org.apache.hadoop.hive.ql.hooks.HookContext;
import org.apache.hadoop.hive.ql.session.SessionState;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;

/** As for Hive 4. If its default file system is HDFS, it starts one. */
public final class RunHive {
    private RunHive() {}

    public static void main(String[] arguments) throws Exception {
        Thread.currentThread().setUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        HiveConf conf = new HiveConf();
        if (conf.get("fs.defaultFS").startsWith("hdfs:")) {
            DefaultMetricsSystem.setMiniClusterMode(true);
            NameNode.format(new Configuration(conf));
            NameNode.createNameNode(new String[0], new Configuration(conf));
            DataNode node = DataNode.createDataNode(new String[0], new Configuration(conf));
            while (!node.isDatanodeFullyStarted()) {
                Thread.sleep(20);
            }
        }
        if (conf.getBoolean("hive.support.concurrency", false)) {
            TxnDbUtil.prepDb(conf);
        }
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
        try (IDriver driver = DriverFactory.newDriver(conf)) {
            return driver.run(statement).getResponseCode() == 0;
        }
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
}
