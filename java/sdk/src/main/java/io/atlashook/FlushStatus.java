package io.atlashook;

/** How a flush ended. */
public enum FlushStatus {
    /** Every event is delivered. */
    DELIVERED,
    /** The time ran out. Some events still wait, and are safe in the spool unless that is off. */
    PENDING,
    /**
     * Nothing waits, but some events never will be delivered: they became dead letters, or were dropped, damaged or
     * deleted. Each such event is reported by one flush.
     */
    UNDELIVERABLE,
    /** The disk failed, so the last events may not survive a power cut. */
    NOT_SYNCED
}
