package io.atlashook;

import static io.atlashook.HiveObjects.map;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.ql.metadata.Hive;
import org.apache.hadoop.hive.ql.metadata.HiveException;
import org.apache.hadoop.hive.ql.metadata.Table;

/** Puts the databases and tables that exist into the spool. It is safe to run again. */
public final class HiveImport {
    private static final String USAGE = "usage: HiveImport [DATABASE[.TABLE]]...\n"
            + "Each may have * for any text. With none, the whole metastore is imported.\n"
            + "Exit codes: 0 delivered, 1 something was left out, 2 bad usage or settings, 75 safe in the spool but not yet delivered.";
    private static final Duration DELIVERY_WAIT = Duration.ofSeconds(30);
    private static final long PROGRESS_EVERY_NS = TimeUnit.SECONDS.toNanos(2);

    private final HiveConf conf = new HiveConf();
    private final Map<String, Object> nameServices = HiveObjects.nameServices(conf);
    private int databases;
    private int tables;
    private int failures;
    private long lastProgressNs = System.nanoTime();

    private HiveImport() {}

    /** Takes what to import. */
    public static void main(String[] arguments) {
        if (Arrays.stream(arguments).anyMatch(it -> it.startsWith("-"))) {
            System.err.println(USAGE);
            System.exit(arguments[0].equals("--help") ? 0 : 2);
        }
        int code;
        try {
            code = new HiveImport().run(arguments.length == 0 ? new String[] {"*"} : arguments);
        } catch (AtlasHookException | HiveException cause) {
            System.err.println("The import has stopped: " + cause.getMessage());
            code = cause instanceof AtlasHookException
                            && ((AtlasHookException) cause).kind() == AtlasHookException.Kind.SETTINGS
                    ? 2
                    : 1;
        }
        // Hive's threads would keep the JVM alive.
        System.exit(code);
    }

    private int run(String[] patterns) throws HiveException {
        AtlasHook hook = HiveReporter.IMPORT.hook();
        for (String pattern : patterns) {
            String[] parts = pattern.split("\\.", 2);
            int before = parts.length > 1 ? tables + failures : databases + failures;
            for (String database : Hive.get(conf).getDatabasesByPattern(parts[0])) {
                importDatabase(database, parts.length > 1 ? parts[1] : "*");
            }
            if (before == (parts.length > 1 ? tables + failures : databases + failures)) {
                leaveOut(pattern, "nothing matches it");
            }
        }
        System.out.printf(
                "%d databases and %d tables are in the spool, and %d left out%n", databases, tables, failures);
        FlushStatus flushed = hook.flushStatus(DELIVERY_WAIT);
        System.out.println(
                flushed == FlushStatus.DELIVERED
                        ? "All are delivered"
                        : "Not all are delivered; see `atlas-hook spool status`");
        return failures == 0 && flushed == FlushStatus.DELIVERED
                ? 0
                : failures == 0 && flushed == FlushStatus.PENDING ? 75 : 1;
    }

    private void importDatabase(String database, String tablePattern) {
        List<String> names = new ArrayList<>();
        Callable<Object> readDatabase = () -> {
            names.addAll(Hive.get(conf).getTablesByPattern(database, tablePattern));
            return HiveObjects.database(Hive.get(conf).getDatabase(database));
        };
        databases += add(database, "CREATEDATABASE", readDatabase) ? 1 : 0;
        for (int index = 0; index < names.size(); index++) {
            String name = names.get(index);
            // A create would give an external table a process, which has the name of any that filled it, and replaces
            // that.
            tables += add(database + "." + name, "ALTERTABLE", () -> readTable(database, name)) ? 1 : 0;
            if (System.nanoTime() - lastProgressNs > PROGRESS_EVERY_NS) {
                lastProgressNs = System.nanoTime();
                System.err.printf("%s: %d of %d tables; %d in all%n", database, index + 1, names.size(), tables);
            }
        }
    }

    private Object readTable(String database, String name) throws HiveException {
        Table table = Hive.get(conf).getTable(database, name);
        // Hive only logs that a table's SerDe or schema is out of reach.
        if (table.getCols().isEmpty()) {
            throw new HiveException("its columns cannot be read");
        }
        return HiveObjects.table(table.getTTable(), table.getCols());
    }

    /** A failure of the spool ends the import, and any other leaves this one out. */
    private boolean add(String name, String operation, Callable<Object> reader) {
        try {
            HiveReporter.IMPORT.emit(map(
                    "operation",
                    operation,
                    "outputs",
                    Collections.singleton(reader.call()),
                    "name_services",
                    nameServices));
            return true;
        } catch (Exception | LinkageError cause) {
            if (cause instanceof AtlasHookException
                    && ((AtlasHookException) cause).kind() != AtlasHookException.Kind.INVALID_EVENT) {
                throw (AtlasHookException) cause;
            }
            leaveOut(name, cause.toString());
            return false;
        }
    }

    private void leaveOut(String name, String why) {
        failures++;
        System.err.println(("Left out " + name + ": " + why).replaceAll("\\p{Cntrl}", " "));
    }
}
