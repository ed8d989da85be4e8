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

    /** By name, the oldest first: a hash of its shape, and when it was sent. */
    private final Map<String, long[]> tables = new LinkedHashMap<>();

    /** How often the tables whose names have each hash were changed. */
    private final long[] changes = new long[4096];

    synchronized void countChange(Table table) {
        changes[Math.floorMod(table.getCompleteName().hashCode(), changes.length)]++;
    }

    /** It grows with each reported change of the table, and of a few others. */
    synchronized long changes(Table table) {
        return changes[Math.floorMod(table.getCompleteName().hashCode(), changes.length)];
    }

    synchronized void add(Table table) {
        remove(table);
        tables.put(table.getCompleteName(), new long[] {shape(table), System.nanoTime()});
        if (tables.size() > MAX_TABLES) {
            tables.remove(tables.keySet().iterator().next());
        }
    }

    synchronized void remove(Table table) {
        if (table != null) {
            tables.remove(table.getCompleteName());
        }
    }

    /** False too if another engine has changed its columns since. */
    synchronized boolean contains(Table table) {
        long[] sent = tables.get(table.getCompleteName());
        return sent != null && sent[0] == shape(table) && System.nanoTime() - sent[1] < KEPT_NS;
    }

    private static int shape(Table table) {
        return Objects.hash(
                table.getTTable().getCreateTime(), table.getAllCols().toString());
    }
}
