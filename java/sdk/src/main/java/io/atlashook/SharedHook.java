package io.atlashook;

import java.time.Duration;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/** A hook inside an engine: opened on first use, shared by all threads, and never closed. */
final class SharedHook {
    private static final long RETRY_NS = TimeUnit.SECONDS.toNanos(5);
    private static final Duration EXIT_WAIT = Duration.ofSeconds(2);

    private final Supplier<AtlasHook> opener;
    private AtlasHook hook;
    private RuntimeException failure;
    private long failedNs;

    SharedHook(Supplier<AtlasHook> opener) {
        this.opener = opener;
    }

    synchronized AtlasHook get() {
        if (hook != null) {
            return hook;
        }
        if (failure != null && System.nanoTime() - failedNs < RETRY_NS) {
            throw failure;
        }
        try {
            hook = opener.get();
        } catch (RuntimeException cause) {
            failure = cause;
            failedNs = System.nanoTime();
            throw cause;
        }
        flushAtExit(hook);
        return hook;
    }

    private static void flushAtExit(AtlasHook hook) {
        try {
            // Not a close: other threads may still be reporting.
            Runtime.getRuntime().addShutdownHook(new Thread(() -> hook.flush(EXIT_WAIT)));
        } catch (IllegalStateException alreadyStopping) {
            // What is reported from now on waits in the spool.
        }
    }
}
