package io.atlashook;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import org.apache.hadoop.hive.ql.metadata.HiveException;

/**
 * Makes the catalog match the metastore. With no REST login it cannot read the catalog, and puts all databases and tables
 * into the spool. It is safe to run again.
 */
public final class HiveImport {
    private static final String USAGE =
            "usage: HiveImport [--delete] [--max-delete N] [--dry-run] [--timeout SECS] [DATABASE[.TABLE]]...\n"
                    + "Each may have * for any text. With none, the whole metastore is imported.\n"
                    + "With a REST login it sends only what differs. The options need one.\n"
                    + "Exit codes: 0 done, 1 something was left out, 2 bad usage or settings, 75 the time ran out.";
    private static final Duration DELIVERY_WAIT = Duration.ofSeconds(30);
    private static final int FAILED = 1;
    private static final int BAD_USAGE = 2;
    private static final int TIMED_OUT = 75;

    private final List<String> patterns = new ArrayList<>();
    private final SyncOptions options = new SyncOptions();
    private boolean hasOptions;
    private int failures;

    private HiveImport(Iterator<String> arguments) {
        while (arguments.hasNext()) {
            String argument = arguments.next();
            if (!argument.startsWith("-")) {
                patterns.add(argument);
                continue;
            }
            hasOptions = true;
            if (argument.equals("--delete")) {
                options.delete(true);
            } else if (argument.equals("--dry-run")) {
                options.dryRun(true);
            } else if (argument.equals("--max-delete")) {
                options.maxDelete(number(argument, arguments));
            } else if (argument.equals("--timeout")) {
                options.timeout(Duration.ofSeconds(number(argument, arguments)));
            } else {
                throw new IllegalArgumentException("there is no option " + argument);
            }
        }
        if (patterns.isEmpty()) {
            patterns.add("*");
        }
    }

    /** Takes options, and what to import. */
    public static void main(String[] arguments) {
        // Hive's threads would keep the JVM alive.
        System.exit(run(Arrays.asList(arguments)));
    }

    private static int run(List<String> arguments) {
        if (arguments.contains("--help")) {
            System.err.println(USAGE);
            return 0;
        }
        HiveImport hiveImport;
        try {
            hiveImport = new HiveImport(arguments.iterator());
        } catch (IllegalArgumentException cause) {
            System.err.println(oneLine(cause.getMessage()) + "\n" + USAGE);
            return BAD_USAGE;
        }
        try {
            AtlasHook hook = HiveReporter.IMPORT.hook();
            if (hook.canSync() || hiveImport.hasOptions) {
                return hiveImport.sync(hook);
            }
            return hiveImport.emitAll(hook);
        } catch (AtlasHookException cause) {
            System.err.println("The import has stopped: " + cause.getMessage());
            return cause.kind() == AtlasHookException.Kind.SETTINGS ? BAD_USAGE : FAILED;
        } catch (HiveException cause) {
            System.err.println("The import has stopped: " + cause.getMessage());
            return FAILED;
        }
    }

    private static long number(String option, Iterator<String> arguments) {
        String text = arguments.hasNext() ? arguments.next() : "";
        if (!text.matches("[0-9]{1,9}")) {
            throw new IllegalArgumentException(option + " needs a whole number");
        }
        return Long.parseLong(text);
    }

    private int sync(AtlasHook hook) {
        Metastore metastore = new Metastore();
        SyncReport report = hook.sync(new MetastoreSource(metastore, patterns), options);
        for (SyncReport.Difference difference : report.differences()) {
            System.out.println(oneLine(difference.toString()));
        }
        System.out.println(report + (options.dryRun ? " (a dry run: nothing was sent)" : ""));
        report.reason().ifPresent(reason -> System.err.println(oneLine(reason)));
        leaveOutUnmatched(metastore);
        if (report.status() == SyncReport.Status.TIMED_OUT) {
            return TIMED_OUT;
        }
        return report.status() == SyncReport.Status.DONE && failures == 0 ? 0 : FAILED;
    }

    private int emitAll(AtlasHook hook) throws HiveException {
        Metastore metastore = new Metastore();
        List<String> names = metastore.list(patterns);
        leaveOutUnmatched(metastore);
        ProgressLines progress = new ProgressLines();
        int databases = 0;
        int tables = 0;
        for (String name : names) {
            if (!emit(hook, metastore, name)) {
                continue;
            }
            if (Metastore.isTable(name)) {
                tables++;
            } else {
                databases++;
            }
            progress.show("importing", databases + tables, names.size());
        }
        System.out.printf(
                "%d databases and %d tables are in the spool, and %d left out%n", databases, tables, failures);
        FlushStatus flushed = hook.flushStatus(DELIVERY_WAIT);
        boolean isDelivered = flushed == FlushStatus.DELIVERED;
        System.out.println(isDelivered ? "All are delivered" : "Not all are delivered; see `atlas-hook spool status`");
        if (failures == 0 && flushed == FlushStatus.PENDING) {
            return TIMED_OUT;
        }
        return failures == 0 && isDelivered ? 0 : FAILED;
    }

    /** Says whether it was emitted. A failure of the spool ends the import, and any other leaves this name out. */
    private boolean emit(AtlasHook hook, Metastore metastore, String name) {
        try {
            // A create would give an external table a process, which would replace that of a statement that filled it.
            String report = metastore.read(name, "ALTERTABLE");
            if (report == null) {
                return false;
            }
            hook.emit(report);
            return true;
        } catch (HiveException | RuntimeException | LinkageError cause) {
            if (cause instanceof AtlasHookException
                    && ((AtlasHookException) cause).kind() != AtlasHookException.Kind.INVALID_EVENT) {
                throw (AtlasHookException) cause;
            }
            leaveOut(name, cause.toString());
            return false;
        }
    }

    private void leaveOutUnmatched(Metastore metastore) {
        for (String pattern : metastore.unmatched) {
            leaveOut(pattern, "nothing matches it");
        }
    }

    private void leaveOut(String name, String why) {
        failures++;
        System.err.println(oneLine("Left out " + name + ": " + why));
    }

    private static String oneLine(String text) {
        return text.replaceAll("\\p{Cc}", " ");
    }
}
