package io.atlashook;

import java.lang.ref.WeakReference;
import java.util.HashMap;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.logging.Level;
import java.util.logging.Logger;

/**
 * The one thread that passes on the library's logs and frees abandoned hooks. It ends with the last hook, so that it
 * keeps no class loader alive.
 */
final class Housekeeping {
    private static final long PERIOD_MS = 500;
    private static final Map<Long, WeakReference<AtlasHook>> OPEN = new HashMap<>();
    private static boolean isRunning;
    static volatile BiConsumer<Level, String> callback;

    private Housekeeping() {}

    static synchronized void watch(AtlasHook hook, long handle) {
        OPEN.put(handle, new WeakReference<>(hook));
        if (!isRunning) {
            Thread thread = new Thread(Housekeeping::run, "atlas-hook-logs");
            thread.setDaemon(true);
            thread.setContextClassLoader(null);
            thread.start();
            isRunning = true;
        }
    }

    static synchronized void forget(long handle) {
        OPEN.remove(handle);
        Native.release(handle);
    }

    static void drainLogs() {
        for (byte[] line = Native.takeLog(); line != null; line = Native.takeLog()) {
            log(level(line[0]), Native.text(line));
        }
    }

    private static Level level(int nativeLevel) {
        if (nativeLevel >= Native.LOG_ERROR) {
            return Level.SEVERE;
        }
        return nativeLevel >= Native.LOG_WARNING ? Level.WARNING : Level.INFO;
    }

    static void log(Level level, String message) {
        BiConsumer<Level, String> sink = callback;
        try {
            if (sink != null) {
                sink.accept(level, message);
            } else {
                toLogger(level, message);
            }
        } catch (RuntimeException failure) {
            toLogger(level, message + " (the log callback threw " + failure + ")");
        }
    }

    private static void toLogger(Level level, String message) {
        Logger.getLogger("io.atlashook").logp(level, "io.atlashook.AtlasHook", null, message);
    }

    private static void run() {
        do {
            try {
                Thread.sleep(PERIOD_MS);
            } catch (InterruptedException ignored) {
                // It is a daemon, and only the last close ends it.
            }
            drainLogs();
        } while (freeAbandoned());
    }

    /** Says whether any hook is left. */
    private static synchronized boolean freeAbandoned() {
        OPEN.entrySet().removeIf(entry -> {
            boolean isAbandoned = entry.getValue().get() == null;
            if (isAbandoned) {
                Native.release(entry.getKey());
            }
            return isAbandoned;
        });
        isRunning = !OPEN.isEmpty();
        return isRunning;
    }
}
