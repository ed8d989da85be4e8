package io.atlashook;

import io.openlineage.client.OpenLineage;
import io.openlineage.client.OpenLineageClientUtils;
import io.openlineage.client.transports.Transport;
import java.nio.file.Paths;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.logging.Level;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Writes each event to the spool. Nothing is thrown into the engine, not even if the SDK's jar is missing. */
final class SpoolTransport extends Transport {
    private static final Logger LOG = LoggerFactory.getLogger("io.atlashook");
    private static final Duration DELIVERY_AT_CLOSE = Duration.ofSeconds(5);

    /** One hook for each set of settings, since Flink makes a transport for every job and closes none. */
    private static final Map<List<Object>, SharedHook> HOOKS = new ConcurrentHashMap<>();

    private final SpoolTransportConfig config;
    private volatile AtlasHook usedHook;

    SpoolTransport(SpoolTransportConfig config) {
        this.config = config;
    }

    @Override
    public void emit(OpenLineage.RunEvent event) {
        write(event);
    }

    @Override
    public void emit(OpenLineage.DatasetEvent event) {
        write(event);
    }

    @Override
    public void emit(OpenLineage.JobEvent event) {
        write(event);
    }

    /** Waits a little for delivery. The hook stays open, since other jobs of this JVM may share it. */
    @Override
    public void close() {
        if (usedHook == null) {
            return;
        }
        try {
            FlushStatus status = usedHook.flushStatus(DELIVERY_AT_CLOSE);
            if (status == FlushStatus.PENDING) {
                LOG.warn("Lineage events wait in the spool. They go with the next job on this host, or with "
                        + "`atlas-hook daemon`; see `atlas-hook spool status`.");
            } else if (status != FlushStatus.DELIVERED) {
                LOG.error("Not all lineage events were delivered ({}); see `atlas-hook spool status`.", status);
            }
        } catch (Throwable cause) {
            LOG.error("Cannot tell whether the lineage events were delivered", cause);
        }
    }

    private void write(Object event) {
        try {
            AtlasHook hook = hook();
            usedHook = hook;
            hook.emit(OpenLineageClientUtils.toJson(event));
        } catch (LinkageError cause) {
            LOG.error(
                    "A lineage event was not reported to Atlas. Is the SDK's jar beside this one on the class path?",
                    cause);
        } catch (Throwable cause) {
            LOG.error("A lineage event was not reported to Atlas", cause);
        }
    }

    private AtlasHook hook() {
        String file = config.file();
        Map<String, Object> settings = config.settings();
        List<Object> key = Arrays.asList(file, settings);
        return HOOKS.computeIfAbsent(key, unused -> new SharedHook(() -> open(file, settings)))
                .get();
    }

    private static AtlasHook open(String file, Map<String, Object> settings) {
        AtlasHook.setLogCallback(SpoolTransport::log);
        return AtlasHook.open(file == null ? null : Paths.get(file), settings);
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
