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
import org.apache.hadoop.hive.ql.hooks.LineageInfo;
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
            if (!outputs.computeIfAbsent(dependency, absent -> new HashSet<>()).add(Arrays.asList(output))) {
                continue;
            }
            List<Object> inputs = new ArrayList<>();
            for (LineageInfo.BaseColumnInfo base : dependency.getBaseCols()) {
                // count(*) has none.
                if (base.getColumn() != null) {
                    inputs.add(column(base.getTabAlias().getTable(), base.getColumn()));
                }
            }
            copies.add(map(
                    "output",
                    output,
                    "inputs",
                    inputs,
                    "kind",
                    dependency.getType(),
                    "expression",
                    dependency.getExpr()));
        }
        if (isOff && !HAS_WARNED.getAndSet(true)) {
            String cure = HiveVersionInfo.getVersion().startsWith("3.")
                    ? "add org.apache.hadoop.hive.ql.hooks.LineageLogger to hive.exec.post.hooks"
                    : "set hive.lineage.statement.filter=ALL";
            HiveReporter.LOG.warn("Hive gives no column lineage; to have it, {}", cure);
        }
        return copies;
    }

    private static String[] column(org.apache.hadoop.hive.metastore.api.Table table, FieldSchema column) {
        return new String[] {table.getDbName() + "." + table.getTableName(), column.getName()};
    }
}
