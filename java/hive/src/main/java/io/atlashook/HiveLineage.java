package io.atlashook;

import static io.atlashook.HiveObjects.map;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.hadoop.hive.metastore.api.FieldSchema;
import org.apache.hadoop.hive.ql.exec.ColumnInfo;
import org.apache.hadoop.hive.ql.exec.Operator;
import org.apache.hadoop.hive.ql.hooks.LineageInfo;
import org.apache.hadoop.hive.ql.metadata.Table;
import org.apache.hadoop.hive.ql.optimizer.lineage.LineageCtx;
import org.apache.hive.common.util.HiveVersionInfo;

/** Copies a statement's column lineage into plain values. */
final class HiveLineage {
    private static final AtomicBoolean HAS_WARNED = new AtomicBoolean();

    private HiveLineage() {}

    static List<Object> copy(LineageInfo info) {
        List<Object> copies = new ArrayList<>();
        if (info == null) {
            return copies;
        }
        // With lineage switched off, Hive lists the columns but no dependency for any.
        boolean isOff = !info.entrySet().isEmpty();
        Map<LineageInfo.Dependency, Set<List<String>>> outputs = new IdentityHashMap<>();
        for (Map.Entry<LineageInfo.DependencyKey, LineageInfo.Dependency> entry : info.entrySet()) {
            LineageInfo.Dependency dependency = entry.getValue();
            if (dependency == null) {
                continue;
            }
            isOff = false;
            String[] output = column(
                    entry.getKey().getDataContainer().getTable(), entry.getKey().getFieldSchema());
            // Hive repeats a dependency for each of what may be thousands of dynamic partitions.
            Set<List<String>> copied = outputs.computeIfAbsent(dependency, absent -> new HashSet<>());
            boolean isNew = copied.add(Arrays.asList(output));
            if (!isNew) {
                continue;
            }
            Map<String, Object> copy = copy(dependency);
            copy.put("output", output);
            copies.add(copy);
        }
        if (isOff) {
            warnOnceOfNoLineage();
        }
        return copies;
    }

    private static void warnOnceOfNoLineage() {
        if (HAS_WARNED.getAndSet(true)) {
            return;
        }
        String cure = HiveVersionInfo.getVersion().startsWith("3.")
                ? "add org.apache.hadoop.hive.ql.hooks.LineageLogger to hive.exec.post.hooks"
                : "set hive.lineage.statement.filter=ALL";
        HiveReporter.LOG.warn("Hive gives no column lineage; to have it, {}", cure);
    }

    /**
     * The lineage of each column that the statement selects, in their order and without outputs. Hive has this even
     * where it links none to a table: for a view that is defined again, and in Hive 3 for a temporary table.
     */
    static List<Map<String, Object>> ofSelection(LineageCtx.Index index) throws ReflectiveOperationException {
        List<Map<String, Object>> copies = new ArrayList<>();
        if (index == null) {
            return copies;
        }
        Map<?, ?> selections = (Map<?, ?>) call(index, "getFinalSelectOps");
        if (selections == null || selections.size() != 1) {
            return copies;
        }
        Operator<?> select = (Operator<?>) first(selections.values().iterator().next());
        for (Object column : (List<?>) call(select.getSchema(), "getSignature")) {
            LineageInfo.Dependency dependency = index.getDependency(select, (ColumnInfo) column);
            if (dependency == null) {
                return new ArrayList<>();
            }
            copies.add(copy(dependency));
        }
        return copies;
    }

    /** Hive 3 and 4 have different classes for a pair. */
    private static Object first(Object pair) throws ReflectiveOperationException {
        if (pair instanceof Map.Entry) {
            return ((Map.Entry<?, ?>) pair).getKey();
        }
        return call(pair, "getFirst");
    }

    /** For the getters that return different classes in Hive 3 and 4. */
    private static Object call(Object target, String getter) throws ReflectiveOperationException {
        return target.getClass().getMethod(getter).invoke(target);
    }

    /** Gives a selection's columns to the table that it defines. There are none unless their numbers agree. */
    static List<Object> into(Table table, List<Map<String, Object>> selection) {
        List<FieldSchema> columns = table.getAllCols();
        if (columns.size() != selection.size()) {
            return new ArrayList<>();
        }
        for (int at = 0; at < columns.size(); at++) {
            selection.get(at).put("output", column(table.getTTable(), columns.get(at)));
        }
        return new ArrayList<>(selection);
    }

    private static Map<String, Object> copy(LineageInfo.Dependency dependency) {
        List<Object> inputs = new ArrayList<>();
        for (LineageInfo.BaseColumnInfo base : dependency.getBaseCols()) {
            // count(*) reads no column.
            if (base.getColumn() != null) {
                inputs.add(column(base.getTabAlias().getTable(), base.getColumn()));
            }
        }
        return map("inputs", inputs, "kind", dependency.getType(), "expression", dependency.getExpr());
    }

    private static String[] column(org.apache.hadoop.hive.metastore.api.Table table, FieldSchema column) {
        return new String[] {table.getDbName() + "." + table.getTableName(), column.getName()};
    }
}
