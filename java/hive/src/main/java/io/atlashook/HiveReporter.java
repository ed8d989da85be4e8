package io.atlashook;

import java.util.Map;
import java.util.concurrent.Callable;
import java.util.logging.Level;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The one hook that all of a JVM's statements, or all its metastore events, share. It never fails a statement or an event. */
final class HiveReporter {
    static final Logger LOG = LoggerFactory.getLogger("io.atlashook");
    static final HiveReporter SERVER = new HiveReporter("hive_server2", null);
    static final HiveReporter METASTORE = new HiveReporter("hive_metastore", null);
    /** An import may end before all is delivered, so it needs the spool whatever the site's settings say. */
    static final HiveReporter IMPORT = new HiveReporter("hive_metastore", true);

    private final String source;
    private final SharedHook hook;

    /** A null {@code spools} leaves that to the settings. */
    private HiveReporter(String source, Boolean spools) {
        this.source = source;
        this.hook = new SharedHook(() -> {
            AtlasHook.setLogCallback(HiveReporter::log);
            return AtlasHook.open(HiveObjects.map("atlas.hook.source", source, "atlas.hook.spool.enabled", spools));
        });
    }

    AtlasHook hook() {
        return hook.get();
    }

    /** The library turns the report into messages, which are accepted together. */
    void emit(Map<String, Object> report) {
        hook().emit(toJson(report));
    }

    String toJson(Map<String, Object> report) {
        report.put("hive", source);
        return Json.of(report);
    }

    /** Logs and counts a failure, and then gives null. */
    <T> T guard(Callable<T> work) {
        try {
            return work.call();
        } catch (Throwable cause) {
            // The library counts its own refusals.
            if (!(cause instanceof AtlasHookException)) {
                try {
                    hook().countInvalid("a change in Hive could not be read: " + cause);
                } catch (RuntimeException noHook) {
                    cause.addSuppressed(noHook);
                }
            }
            LOG.error("a change was not reported to Atlas", cause);
            return null;
        }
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
