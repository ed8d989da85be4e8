package io.atlashook;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.api.Database;
import org.apache.hadoop.hive.metastore.api.FieldSchema;
import org.apache.hadoop.hive.metastore.api.SerDeInfo;
import org.apache.hadoop.hive.metastore.api.StorageDescriptor;
import org.apache.hadoop.hive.metastore.api.Table;

/** Copies Hive's objects into plain values, which {@code atlas-model/src/engines/hive/read.rs} reads. */
final class HiveObjects {
    private HiveObjects() {}

    /** From keys and values in turn. */
    static Map<String, Object> map(Object... pairs) {
        Map<String, Object> map = new LinkedHashMap<>();
        for (int at = 0; at < pairs.length; at += 2) {
            map.put((String) pairs[at], pairs[at + 1]);
        }
        return map;
    }

    static Map<String, Object> database(Database db) {
        Map<String, Object> attributes = map("description", db.getDescription(), "owner", db.getOwnerName());
        attributes.putAll(map("ownerType", db.getOwnerType(), "parameters", db.getParameters()));
        return map(
                "database",
                map("name", db.getName(), "location", db.getLocationUri(), "attributes", attributes),
                "catalog",
                db.getCatalogName());
    }

    /** The columns are given apart, since the metastore may lack those of a table with a schema of its own. */
    static Map<String, Object> table(Table table, List<FieldSchema> columns) {
        Map<String, String> parameters = table.getParameters();
        int accessed = table.getLastAccessTime() > 0 ? table.getLastAccessTime() : table.getCreateTime();
        Map<String, Object> attributes = map("tableType", table.getTableType(), "temporary", table.isTemporary());
        attributes.putAll(map("lastAccessTime", accessed * 1000L, "retention", table.getRetention()));
        attributes.putAll(
                map("parameters", parameters, "comment", parameters == null ? null : parameters.get("comment")));
        attributes.putAll(
                map("viewOriginalText", table.getViewOriginalText(), "viewExpandedText", table.getViewExpandedText()));
        StorageDescriptor storage = table.isSetSd() ? table.getSd() : new StorageDescriptor();
        Map<String, Object> fields =
                map("name", table.getDbName() + "." + table.getTableName(), "owner", table.getOwner());
        fields.putAll(map("created_ms", table.getCreateTime() * 1000L, "location", storage.getLocation()));
        fields.putAll(map("columns", columns(columns), "partition_keys", columns(table.getPartitionKeys())));
        fields.put("attributes", attributes);
        return map("table", fields, "catalog", table.getCatName(), "storage", storage(storage));
    }

    /** From each name node's {@code host:port} to its name service. */
    static Map<String, Object> nameServices(Configuration conf) {
        Map<String, Object> services = map();
        for (String service : conf.getTrimmedStrings("dfs.nameservices")) {
            for (String node : conf.getTrimmedStrings("dfs.ha.namenodes." + service)) {
                services.put(conf.getTrimmed("dfs.namenode.rpc-address." + service + "." + node, ""), service);
            }
        }
        return services;
    }

    private static List<Object> columns(List<FieldSchema> columns) {
        List<Object> copies = new ArrayList<>();
        if (columns != null) {
            // As an attribute, so that a comment that was taken away goes.
            columns.forEach(it -> copies.add(
                    new Column(it.getName(), String.valueOf(it.getType())).attribute("comment", it.getComment())));
        }
        return copies;
    }

    private static Map<String, Object> storage(StorageDescriptor storage) {
        Map<String, Object> fields =
                map("inputFormat", storage.getInputFormat(), "outputFormat", storage.getOutputFormat());
        fields.putAll(map("compressed", storage.isCompressed(), "numBuckets", storage.getNumBuckets()));
        fields.putAll(map("bucketCols", storage.getBucketCols(), "parameters", storage.getParameters()));
        fields.put("storedAsSubDirectories", storage.isStoredAsSubDirectories());
        SerDeInfo serde = storage.getSerdeInfo();
        if (serde != null) {
            fields.put(
                    "serdeInfo",
                    struct(
                            "hive_serde",
                            "name",
                            serde.getName(),
                            "serializationLib",
                            serde.getSerializationLib(),
                            "parameters",
                            serde.getParameters()));
        }
        if (storage.isSetSortCols()) {
            fields.put(
                    "sortCols",
                    storage.getSortCols().stream()
                            .map(it -> struct("hive_order", "col", it.getCol(), "order", it.getOrder()))
                            .collect(Collectors.toList()));
        }
        return fields;
    }

    private static Map<String, Object> struct(String type, Object... pairs) {
        return map("typeName", type, "attributes", map(pairs));
    }
}
