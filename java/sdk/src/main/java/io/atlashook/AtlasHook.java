package io.atlashook;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiConsumer;
import java.util.logging.Level;

/**
 * Accepts events, and has them delivered. Any thread may use it, also while another closes it. All failures are
 * {@link AtlasHookException}s. One that is abandoned is closed after it is collected.
 */
public final class AtlasHook implements AutoCloseable {
    private static final Duration FOR_EVER = Duration.ofDays(10_000);
    private static final Duration DEFAULT_CLOSE_WAIT = Duration.ofSeconds(5);
    private static final long NO_TIMEOUT = -1;

    private final long handle;
    /** Reading it after each native call keeps this hook from being collected meanwhile. Java 8 has no fence for that. */
    private volatile boolean isClosed;

    private volatile Stats lastStats;
    private boolean wasDelivered;
    /** Events that had no JSON form, and so never reached the library. */
    private final AtomicLong unwritten = new AtomicLong();

    private AtlasHook(long handle) {
        this.handle = handle;
    }

    /**
     * Reads the settings and opens the spool, without waiting for the network. The file is found as Atlas finds it:
     * through {@code -Datlas.conf} or on the class path. System properties win over it.
     */
    public static AtlasHook open() {
        return open(null, Collections.emptyMap());
    }

    /** The same, with settings that win over all others. */
    public static AtlasHook open(Map<String, ?> settings) {
        return open(null, settings);
    }

    /** The same, with this settings file or its folder. */
    public static AtlasHook open(Path file, Map<String, ?> settings) {
        Map<String, String> keys = Settings.keys(settings);
        Native.load(keys.get(Native.DIR_KEY));
        long[] handle = {0};
        byte[] reply = Settings.withFile(file, path -> Native.open(path, Settings.encode(keys), handle));
        Housekeeping.drainLogs();
        Native.check(reply);
        AtlasHook hook = new AtlasHook(handle[0]);
        Housekeeping.watch(hook, handle[0]);
        return hook;
    }

    /** Sends the logs of all hooks here, from any thread. With null they go to the logger {@code io.atlashook}. */
    public static void setLogCallback(BiConsumer<Level, String> callback) {
        Housekeeping.callback = callback;
    }

    /** Checks an event and appends it to the spool, where it survives {@code kill -9}. An outage is no error. */
    public void emit(Event event) {
        emit(toJson(event));
    }

    /** The same for JSON: a notification, an envelope, a REST body or one entity. */
    public void emit(String json) {
        emit(json.getBytes(UTF_8));
    }

    /** The same for JSON in UTF-8. */
    public void emit(byte[] json) {
        require(Native.emit(handle, Objects.requireNonNull(json, "json")));
    }

    /** Accepts all the events or none. */
    public void emitAll(Iterable<? extends Event> events) {
        List<byte[]> batch = new ArrayList<>();
        events.forEach(event -> batch.add(toJson(event).getBytes(UTF_8)));
        require(Native.emitAll(handle, batch.toArray(new byte[0][])));
    }

    /**
     * Checks an event as {@code emit} and the shipper would, and neither stores nor sends it. It may wait for the network.
     * It throws if Atlas would discard the event. False means that no types could be had to check it against, and the log
     * says why.
     */
    public boolean check(Event event) {
        return check(event.toJson());
    }

    /** The same for JSON. */
    public boolean check(String json) {
        byte[] reply = Native.checkEvent(handle, json.getBytes(UTF_8));
        Housekeeping.drainLogs();
        if (Native.hasStatus(reply, Native.UNCHECKED)) {
            Housekeeping.log(Level.WARNING, "an event was not checked against types: " + Native.text(reply));
            return false;
        }
        return require(reply);
    }

    /** Syncs, then waits. Says whether all that this hook has accepted was delivered in time. An interrupt
     * ends the wait. */
    public boolean flush(Duration timeout) {
        return flushStatus(timeout) == FlushStatus.DELIVERED;
    }

    /** The same, but tells an outage from a dead letter and from a failed sync. */
    public FlushStatus flushStatus(Duration timeout) {
        try {
            byte[] reply = Native.flush(handle, millis(timeout));
            if (Native.hasStatus(reply, Native.IO)) {
                return FlushStatus.NOT_SYNCED;
            }
            if (Native.hasStatus(reply, Native.UNDELIVERABLE)) {
                return FlushStatus.UNDELIVERABLE;
            }
            return require(reply) ? FlushStatus.DELIVERED : FlushStatus.PENDING;
        } finally {
            Housekeeping.drainLogs();
        }
    }

    /**
     * Flushes, and then reads the catalog until it shows all that this hook has accepted. Says whether it did, in time. It
     * needs {@code atlas.rest.address}. It throws {@code MISSING} if Atlas has discarded an event, and {@code CANNOT_CONFIRM}
     * if that cannot be found out; the next call then speaks only of later events. An interrupt ends the wait.
     */
    public boolean waitUntilApplied(Duration timeout) {
        try {
            return require(Native.waitUntilApplied(handle, millis(timeout)));
        } finally {
            Housekeeping.drainLogs();
        }
    }

    /**
     * Compares builders of Hive tables, rdbms tables or topics with the catalog, sends only the difference, and reads it
     * back. They must be all the tables of their databases, or the others count as stale. It needs a REST login. Look at
     * the report's status: an outage throws nothing. An interrupt ends it.
     */
    public SyncReport sync(Iterable<? extends Builder<?>> tables, SyncOptions options) {
        Iterator<? extends Builder<?>> listing = tables.iterator();
        SyncCall call = new SyncCall() {
            @Override
            byte[] nextItem() {
                return listing.hasNext() ? definition(listing.next().toJson()) : null;
            }
        };
        return sync(call, options);
    }

    SyncReport sync(SyncCall call, SyncOptions options) {
        long timeoutMs = options.timeout == null ? NO_TIMEOUT : millis(options.timeout);
        try {
            require(Native.sync(handle, call, options.delete, options.maxDelete, options.dryRun, timeoutMs));
            return call.report();
        } finally {
            Housekeeping.drainLogs();
        }
    }

    /** Whether its settings have a REST login. */
    boolean canSync() {
        return Native.canSync(handle) && !isClosed;
    }

    /** Adds to the spool's lasting count of what never reached it. */
    void countInvalid(String reason) {
        Native.countInvalid(handle, reason.getBytes(UTF_8));
    }

    /** Its counts, also after the close. */
    public Stats stats() {
        long[] counts = new long[Stats.COUNTS];
        byte[] outage = Native.stats(handle, counts);
        // A close saves the counts before it frees the hook.
        if (lastStats != null) {
            return lastStats;
        }
        require(outage);
        counts[Stats.REFUSED] += unwritten.get();
        return new Stats(counts, outage == null ? null : Native.text(outage));
    }

    /**
     * Syncs, delivers for up to {@code timeout}, and stops. Says whether all was delivered; what is left waits in the
     * spool for the next hook or the daemon. Closing again does nothing. An interrupt ends the wait.
     */
    public synchronized boolean close(Duration timeout) {
        long timeoutMs = millis(timeout);
        if (isClosed) {
            return wasDelivered;
        }
        isClosed = true;
        try {
            wasDelivered = Native.check(Native.close(handle, timeoutMs));
            return wasDelivered;
        } finally {
            lastStats = stats();
            Housekeeping.forget(handle);
            Housekeeping.drainLogs();
        }
    }

    /** The same, with five seconds. */
    @Override
    public void close() {
        close(DEFAULT_CLOSE_WAIT);
    }

    private String toJson(Event event) {
        try {
            return event.toJson();
        } catch (AtlasHookException refusal) {
            unwritten.incrementAndGet();
            countInvalid(refusal.getMessage());
            throw refusal;
        }
    }

    /** Throws for an error, and gives false if events are still pending. */
    private boolean require(byte[] reply) {
        // The read of isClosed is what keeps this hook reachable during the call.
        if (reply == null && !isClosed) {
            return true;
        }
        return Native.check(reply);
    }

    private static long millis(Duration timeout) {
        if (timeout.isNegative()) {
            return 0;
        }
        if (timeout.compareTo(FOR_EVER) > 0) {
            return FOR_EVER.toMillis();
        }
        return timeout.toMillis();
    }
}
