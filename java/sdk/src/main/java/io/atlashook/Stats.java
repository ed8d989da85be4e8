package io.atlashook;

import java.util.Optional;

/** What a hook has done. */
public final class Stats {
    // The place of each count in the array that the library fills.
    private static final int ACCEPTED = 0;
    private static final int DELIVERED = 1;
    private static final int UNDELIVERABLE = 2;
    private static final int PENDING = 3;
    static final int REFUSED = 4;
    private static final int IGNORED = 5;
    static final int COUNTS = 6;

    private final long[] counts;
    private final String outage;

    Stats(long[] counts, String outage) {
        this.counts = counts;
        this.outage = outage;
    }

    /** Events that were written to the spool. */
    public long accepted() {
        return counts[ACCEPTED];
    }

    /** Those that the destination acknowledged. */
    public long delivered() {
        return counts[DELIVERED];
    }

    /** Those that never will be, such as dead letters. */
    public long undeliverable() {
        return counts[UNDELIVERABLE];
    }

    /** Those that still wait. */
    public long pending() {
        return counts[PENDING];
    }

    /** Events that the hook refused. */
    public long refused() {
        return counts[REFUSED];
    }

    /** Events that {@code atlas.hook.entity.ignore.pattern} left out. */
    public long ignored() {
        return counts[IGNORED];
    }

    /** Why nothing can be delivered, if that is so. */
    public Optional<String> outage() {
        return Optional.ofNullable(outage);
    }

    @Override
    public String toString() {
        return "accepted=" + accepted() + " delivered=" + delivered() + " undeliverable=" + undeliverable()
                + " pending=" + pending() + " refused=" + refused() + " ignored=" + ignored() + " outage=" + outage;
    }
}
