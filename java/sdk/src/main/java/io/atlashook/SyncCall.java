package io.atlashook;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.List;

/**
 * One sync's source, which also receives the report. The library calls the private methods, on the thread of the sync, with
 * fields that are joined by NULs.
 */
abstract class SyncCall {
    /** The first byte of each item says what it is. These are also in the library. */
    private static final char DEFINITION = 0;

    private static final char PATTERN = 1;
    private static final char UNREADABLE = 2;
    private static final char ABSENT = 3;
    private static final byte[] YES = {};

    private final List<SyncReport.Difference> differences = new ArrayList<>();
    private String[] head;

    /** Null after the last. An exception ends the sync before it has sent anything. */
    abstract byte[] nextItem();

    /** The table or the database as it is now, or null if the source cannot be asked for one. */
    byte[] itemNow(String typeName, String qualifiedName) {
        return null;
    }

    /** Shows the progress, and says whether it did. The total is 0 while it is not known. */
    boolean show(String step, long done, long total) {
        return false;
    }

    static byte[] definition(String json) {
        return (DEFINITION + json).getBytes(UTF_8);
    }

    /** A builder with * in its name, for the names that the source speaks for. */
    static byte[] pattern(Builder<?> builder) {
        return (PATTERN + builder.toJson()).getBytes(UTF_8);
    }

    /** An item of the listing that exists but cannot be read. */
    static byte[] unreadable(Builder<?> builder, String why) {
        return unreadable(builder.toJson() + '\0' + why);
    }

    static byte[] unreadable(String why) {
        return (UNREADABLE + why).getBytes(UTF_8);
    }

    static byte[] absent() {
        return new byte[] {ABSENT};
    }

    final SyncReport report() {
        return new SyncReport(head, differences);
    }

    private byte[] next(byte[] nothing) {
        return nextItem();
    }

    private byte[] readAgain(byte[] joined) {
        String[] fields = split(joined);
        return itemNow(fields[0], fields[1]);
    }

    private byte[] showProgress(byte[] joined) {
        String[] fields = split(joined);
        return show(fields[0], Long.parseLong(fields[1]), Long.parseLong(fields[2])) ? YES : null;
    }

    private byte[] interruption(byte[] nothing) {
        return Thread.currentThread().isInterrupted() ? YES : null;
    }

    private byte[] takeHead(byte[] joined) {
        head = split(joined);
        return null;
    }

    private byte[] takeDifference(byte[] joined) {
        differences.add(new SyncReport.Difference(split(joined)));
        return null;
    }

    private static String[] split(byte[] joined) {
        return new String(joined, UTF_8).split("\0", -1);
    }
}
