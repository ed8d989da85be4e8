package io.atlashook;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.api.Database;
import org.apache.hadoop.hive.metastore.api.FieldSchema;
import org.apache.hadoop.hive.metastore.api.Order;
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
        Map<String, Object> attributes = map();
        attributes.put("description", db.getDescription());
        attributes.put("owner", db.getOwnerName());
        attributes.put("ownerType", db.getOwnerType());
        attributes.put("parameters", db.getParameters());
        Map<String, Object> fields =
                map("name", db.getName(), "location", db.getLocationUri(), "attributes", attributes);
        return map("database", fields, "catalog", db.getCatalogName());
    }

    /** The columns are given apart, since the metastore may lack those of a table with a schema of its own. */
    static Map<String, Object> table(Table table, List<FieldSchema> columns) {
        StorageDescriptor storage = table.isSetSd() ? table.getSd() : new StorageDescriptor();
        Map<String, Object> fields = map();
        fields.put("name", table.getDbName() + "." + table.getTableName());
        fields.put("owner", table.getOwner());
        fields.put("created_ms", SECONDS.toMillis(table.getCreateTime()));
        fields.put("location", storage.getLocation());
        fields.put("columns", columns(columns));
        fields.put("partition_keys", columns(table.getPartitionKeys()));
        fields.put("attributes", attributes(table));
        return map("table", fields, "catalog", table.getCatName(), "storage", storage(storage));
    }

    private static Map<String, Object> attributes(Table table) {
        Map<String, String> parameters = table.getParameters();
        int accessed = table.getLastAccessTime() > 0 ? table.getLastAccessTime() : table.getCreateTime();
        Map<String, Object> attributes = map();
        attributes.put("tableType", table.getTableType());
        attributes.put("temporary", table.isTemporary());
        attributes.put("lastAccessTime", SECONDS.toMillis(accessed));
        attributes.put("retention", table.getRetention());
        attributes.put("parameters", parameters);
        attributes.put("comment", parameters == null ? null : parameters.get("comment"));
        attributes.put("viewOriginalText", table.getViewOriginalText());
        attributes.put("viewExpandedText", table.getViewExpandedText());
        return attributes;
    }

    /** From each name node's {@code host:port} to its name service. */
    static Map<String, Object> nameServices(Configuration conf) {
        Map<String, Object> services = map();
        for (String service : conf.getTrimmedStrings("dfs.nameservices")) {
            for (String node : conf.getTrimmedStrings("dfs.ha.namenodes." + service)) {
                String address = conf.getTrimmed("dfs.namenode.rpc-address." + service + "." + node, "");
                services.put(address, service);
            }
        }
        return services;
    }

    private static List<Object> columns(List<FieldSchema> columns) {
        List<Object> copies = new ArrayList<>();
        if (columns == null) {
            return copies;
        }
        for (FieldSchema column : columns) {
            Column copy = new Column(column.getName(), String.valueOf(column.getType()));
            // As an attribute, a null comment clears the one in Atlas.
            copy.attribute("comment", column.getComment());
            copies.add(copy);
        }
        return copies;
    }

    private static Map<String, Object> storage(StorageDescriptor storage) {
        Map<String, Object> fields = map();
        fields.put("inputFormat", storage.getInputFormat());
        fields.put("outputFormat", storage.getOutputFormat());
        fields.put("compressed", storage.isCompressed());
        fields.put("numBuckets", storage.getNumBuckets());
        fields.put("bucketCols", storage.getBucketCols());
        fields.put("parameters", storage.getParameters());
        fields.put("storedAsSubDirectories", storage.isStoredAsSubDirectories());
        SerDeInfo serde = storage.getSerdeInfo();
        if (serde != null) {
            Map<String, Object> attributes = map();
            attributes.put("name", serde.getName());
            attributes.put("serializationLib", serde.getSerializationLib());
            attributes.put("parameters", serde.getParameters());
            fields.put("serdeInfo", struct("hive_serde", attributes));
        }
        if (storage.isSetSortCols()) {
            List<Object> orders = new ArrayList<>();
            for (Order order : storage.getSortCols()) {
                orders.add(struct("hive_order", map("col", order.getCol(), "order", order.getOrder())));
            }
            fields.put("sortCols", orders);
        }
        return fields;
    }

    private static Map<String, Object> struct(String type, Map<String, Object> attributes) {
        return map("typeName", type, "attributes", attributes);
    }
}
