package io.atlashook;

import static io.atlashook.HiveObjects.database;
import static io.atlashook.HiveObjects.map;

import java.util.Collections;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.MetaStoreEventListener;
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
        report(
                event,
                "ALTERTABLE",
                () -> altered(event, event.getOldTable()),
                () -> altered(event, event.getNewTable()));
    }

    @Override
    public void onDropTable(DropTableEvent event) {
        report(event, "DROPTABLE", null, () -> table(event.getTable()));
    }

    private static Object table(Table table) {
        return HiveObjects.table(table, table.isSetSd() ? table.getSd().getCols() : null);
    }

    /** Of an Avro table's columns the metastore has only those at its creation, and sending them would delete newer ones. */
    private static Object altered(AlterTableEvent event, Table table) {
        Table before = event.getOldTable();
        Table after = event.getNewTable();
        boolean mayBeStale = before.isSetSd()
                && after.isSetSd()
                && after.isSetParameters()
                && after.getParameters().keySet().stream().anyMatch(key -> key.startsWith("avro.schema."))
                && Objects.equals(before.getSd().getCols(), after.getSd().getCols());
        boolean isRename = !before.getDbName().equals(after.getDbName())
                || !before.getTableName().equals(after.getTableName());
        return mayBeStale && !isRename ? HiveObjects.table(table, null) : table(table);
    }

    private void report(ListenerEvent event, String operation, Callable<Object> before, Callable<Object> after) {
        HiveReporter.METASTORE.guard(() -> {
            // A change that failed is announced too.
            if (!event.getStatus()) {
                return null;
            }
            Map<String, Object> report = map("operation", operation, "outputs", Collections.singleton(after.call()));
            report.put("inputs", before == null ? null : Collections.singleton(before.call()));
            report.put("user", UserGroupInformation.getCurrentUser().getShortUserName());
            report.put("name_services", HiveObjects.nameServices(getConf()));
            HiveReporter.METASTORE.emit(report);
            return null;
        });
    }
}
