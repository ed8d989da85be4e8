package io.atlashook;

import static io.atlashook.HiveObjects.database;
import static io.atlashook.HiveObjects.map;

import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.HiveMetaHook;
import org.apache.hadoop.hive.metastore.MetaStoreEventListener;
import org.apache.hadoop.hive.metastore.api.EnvironmentContext;
import org.apache.hadoop.hive.metastore.api.FieldSchema;
import org.apache.hadoop.hive.metastore.api.Table;
import org.apache.hadoop.hive.metastore.events.AlterDatabaseEvent;
import org.apache.hadoop.hive.metastore.events.AlterTableEvent;
import org.apache.hadoop.hive.metastore.events.CreateDatabaseEvent;
import org.apache.hadoop.hive.metastore.events.CreateTableEvent;
import org.apache.hadoop.hive.metastore.events.DropDatabaseEvent;
import org.apache.hadoop.hive.metastore.events.DropTableEvent;
import org.apache.hadoop.hive.metastore.events.ListenerEvent;
import org.apache.hadoop.security.UserGroupInformation;

/** For {@code hive.metastore.event.listeners}: reports the databases and tables of every engine. */
public final class HiveMetastoreHook extends MetaStoreEventListener {
    /** Hive calls this. */
    public HiveMetastoreHook(Configuration conf) {
        super(conf);
    }

    @Override
    public void onCreateDatabase(CreateDatabaseEvent event) {
        report(event, "CREATEDATABASE", null, () -> database(event.getDatabase()));
    }

    @Override
    public void onAlterDatabase(AlterDatabaseEvent event) {
        report(event, "ALTERDATABASE", null, () -> database(event.getNewDatabase()));
    }

    @Override
    public void onDropDatabase(DropDatabaseEvent event) {
        report(event, "DROPDATABASE", null, () -> database(event.getDatabase()));
    }

    @Override
    public void onCreateTable(CreateTableEvent event) {
        report(event, "CREATETABLE", null, () -> table(event.getTable()));
    }

    @Override
    public void onAlterTable(AlterTableEvent event) {
        Table before = event.getOldTable();
        Table after = event.getNewTable();
        if (!mayHaveStaleColumns(before, after)) {
            report(event, "ALTERTABLE", () -> table(before), () -> table(after));
        } else if (before.getDbName().equals(after.getDbName())
                && before.getTableName().equals(after.getTableName())) {
            report(event, "ALTERTABLE", () -> HiveObjects.table(before, null), () -> HiveObjects.table(after, null));
        } else {
            // Each column is renamed too. If the schema cannot be read, the columns that the metastore knows are
            // renamed, and no column is deleted.
            List<FieldSchema> columns = columnsInSchema(after);
            List<FieldSchema> renamed = columns == null ? before.getSd().getCols() : columns;
            report(
                    event,
                    "ALTERTABLE",
                    () -> HiveObjects.table(before, renamed),
                    () -> HiveObjects.table(after, columns));
        }
    }

    @Override
    public void onDropTable(DropTableEvent event) {
        report(event, "DROPTABLE", null, () -> table(event.getTable()));
    }

    private static Object table(Table table) {
        return HiveObjects.table(table, table.isSetSd() ? table.getSd().getCols() : null);
    }

    /** Of an Avro table's columns the metastore has only those at its creation, and sending them would delete newer ones. */
    private static boolean mayHaveStaleColumns(Table before, Table after) {
        return before.isSetSd()
                && after.isSetSd()
                && after.isSetParameters()
                && after.getParameters().keySet().stream().anyMatch(key -> key.startsWith("avro.schema."))
                && Objects.equals(before.getSd().getCols(), after.getSd().getCols());
    }

    /** As the table's SerDe reads them; or null if it cannot, as in a metastore that lacks Hive's other classes. */
    private static List<FieldSchema> columnsInSchema(Table table) {
        try {
            List<FieldSchema> columns = new org.apache.hadoop.hive.ql.metadata.Table(table.deepCopy()).getCols();
            return columns.isEmpty() ? null : columns;
        } catch (RuntimeException | LinkageError unreadable) {
            return null;
        }
    }

    /** Hive tells the metastore which kind of {@code ALTER TABLE} it runs. Null for other engines. */
    private static String alterKind(ListenerEvent event) {
        EnvironmentContext context = event.getEnvironmentContext();
        if (context == null || !context.isSetProperties()) {
            return null;
        }
        return context.getProperties().get(HiveMetaHook.ALTER_TABLE_OPERATION_TYPE);
    }

    private void report(ListenerEvent event, String operation, Callable<Object> before, Callable<Object> after) {
        HiveReporter.METASTORE.guard(() -> {
            // A change that failed is announced too.
            if (!event.getStatus()) {
                return null;
            }
            Map<String, Object> report = map("operation", operation, "outputs", Collections.singleton(after.call()));
            report.put("inputs", before == null ? null : Collections.singleton(before.call()));
            report.put("alter_kind", alterKind(event));
            report.put("user", UserGroupInformation.getCurrentUser().getShortUserName());
            report.put("name_services", HiveObjects.nameServices(getConf()));
            HiveReporter.METASTORE.emit(report);
            return null;
        });
    }
}
