package io.atlashook;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.hive.ql.metadata.Table;

/** The tables whose definitions this JVM has sent lately, so that a statement need only name them. */
final class DefinedTables {
    private static final int MAX_TABLES = 20_000;
    /** After this a table is defined again, which mends a catalog that has lost it. */
    private static final long KEPT_NS = TimeUnit.HOURS.toNanos(1);

    private static final int CHANGE_COUNTERS = 4096;

    /** By name, the oldest first. */
    private final Map<String, Definition> tables = new LinkedHashMap<>();

    /** How often tables were changed. Tables whose names hash alike share a counter. */
    private final long[] changes = new long[CHANGE_COUNTERS];

    synchronized void countChange(Table table) {
        changes[counterOf(table)]++;
    }

    /** It grows with each reported change of the table, and of a few others. */
    synchronized long changes(Table table) {
        return changes[counterOf(table)];
    }

    synchronized void add(Table table) {
        remove(table);
        tables.put(table.getCompleteName(), new Definition(shape(table), System.nanoTime()));
        if (tables.size() > MAX_TABLES) {
            String oldest = tables.keySet().iterator().next();
            tables.remove(oldest);
        }
    }

    synchronized void remove(Table table) {
        tables.remove(table.getCompleteName());
    }

    /** False too if another engine has changed its columns since. */
    synchronized boolean contains(Table table) {
        Definition sent = tables.get(table.getCompleteName());
        return sent != null && sent.shape == shape(table) && System.nanoTime() - sent.sentNs < KEPT_NS;
    }

    private static int shape(Table table) {
        return Objects.hash(
                table.getTTable().getCreateTime(), table.getAllCols().toString());
    }

    private static int counterOf(Table table) {
        return Math.floorMod(table.getCompleteName().hashCode(), CHANGE_COUNTERS);
    }

    private static final class Definition {
        /** A hash of the table's creation time and columns. */
        final int shape;

        final long sentNs;

        Definition(int shape, long sentNs) {
            this.shape = shape;
            this.sentNs = sentNs;
        }
    }
}
