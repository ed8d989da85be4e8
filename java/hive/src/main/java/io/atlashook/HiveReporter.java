package io.atlashook;

import java.time.Duration;
import java.util.Collections;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.logging.Level;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The one hook that all of a JVM's statements, or all its metastore events, share. Nothing it does can fail one. */
final class HiveReporter {
    static final Logger LOG = LoggerFactory.getLogger("io.atlashook");
    static final HiveReporter SERVER = new HiveReporter("hive_server2");
    static final HiveReporter METASTORE = new HiveReporter("hive_metastore");

    private final String source;
    private AtlasHook hook;
    private RuntimeException failure;
    private long failedNs;

    private HiveReporter(String source) {
        this.source = source;
    }

    String toJson(Map<String, Object> report) {
        report.put("hive", source);
        return Json.of(report);
    }

    /** The library turns it into messages, which are accepted together. Null is nothing to report. */
    void report(Callable<String> reader) {
        try {
            String report = read(reader);
            if (report != null) {
                hook().emit(report);
            }
        } catch (Throwable cause) {
            LOG.error("a change was not reported to Atlas", cause);
        }
    }

    /** What fails after this, the library counts by itself. */
    private String read(Callable<String> reader) throws Exception {
        try {
            return reader.call();
        } catch (Exception | Error cause) {
            try {
                hook().countInvalid("a change in Hive could not be read: " + cause);
            } catch (RuntimeException noHook) {
                cause.addSuppressed(noHook);
            }
            throw cause;
        }
    }

    private synchronized AtlasHook hook() {
        if (hook != null) {
            return hook;
        }
        if (failure != null && System.nanoTime() - failedNs < TimeUnit.SECONDS.toNanos(5)) {
            throw failure;
        }
        AtlasHook.setLogCallback(HiveReporter::log);
        try {
            hook = AtlasHook.open(Collections.singletonMap("atlas.hook.source", source));
        } catch (RuntimeException cause) {
            failure = cause;
            failedNs = System.nanoTime();
            throw cause;
        }
        AtlasHook opened = hook;
        try {
            // Not a close: other threads may still be running statements.
            Runtime.getRuntime().addShutdownHook(new Thread(() -> opened.flush(Duration.ofSeconds(2))));
        } catch (IllegalStateException alreadyStopping) {
            LOG.debug("what is reported from now on waits in the spool", alreadyStopping);
        }
        return hook;
    }

    private static void log(Level level, String message) {
        if (level == Level.SEVERE) {
            LOG.error(message);
        } else if (level == Level.WARNING) {
            LOG.warn(message);
        } else {
            LOG.info(message);
        }
    }
}
