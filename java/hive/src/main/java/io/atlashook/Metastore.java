package io.atlashook;

import static io.atlashook.HiveObjects.map;

import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.api.Database;
import org.apache.hadoop.hive.ql.metadata.Hive;
import org.apache.hadoop.hive.ql.metadata.HiveException;
import org.apache.hadoop.hive.ql.metadata.Table;

/** Reads the metastore for an import. A name is {@code database} or {@code database.table}. */
final class Metastore {
    private final HiveConf conf = new HiveConf();
    private final Map<String, Object> nameServices = HiveObjects.nameServices(conf);
    /** The patterns that the last listing found nothing for. */
    final List<String> unmatched = new ArrayList<>();

    static boolean isTable(String name) {
        return name.contains(".");
    }

    /** Each database comes before its tables. */
    List<String> list(List<String> patterns) throws HiveException {
        Set<String> names = new LinkedHashSet<>();
        unmatched.clear();
        for (String pattern : patterns) {
            String[] parts = pattern.split("\\.", 2);
            String databasePattern = parts[0];
            String tablePattern = isTable(pattern) ? parts[1] : "*";
            boolean hasMatched = false;
            for (String database : Hive.get(conf).getDatabasesByPattern(databasePattern)) {
                List<String> tables = Hive.get(conf).getTablesByPattern(database, tablePattern);
                names.add(database);
                for (String table : tables) {
                    names.add(database + "." + table);
                }
                if (!isTable(pattern) || !tables.isEmpty()) {
                    hasMatched = true;
                }
            }
            if (!hasMatched) {
                unmatched.add(pattern);
            }
        }
        return new ArrayList<>(names);
    }

    /** A report of its definition, or null if it is gone. */
    String read(String name, String operationOfTable) throws HiveException {
        Object subject = isTable(name) ? readTable(name) : readDatabase(name);
        if (subject == null) {
            return null;
        }
        Map<String, Object> report = map("operation", isTable(name) ? operationOfTable : "CREATEDATABASE");
        report.put("outputs", Collections.singleton(subject));
        report.put("name_services", nameServices);
        return HiveReporter.IMPORT.toJson(report);
    }

    private Object readDatabase(String name) throws HiveException {
        Database database = Hive.get(conf).getDatabase(name);
        return database == null ? null : HiveObjects.database(database);
    }

    private Object readTable(String name) throws HiveException {
        String[] parts = name.split("\\.", 2);
        Table table = Hive.get(conf).getTable(parts[0], parts[1], false);
        if (table == null) {
            return null;
        }
        // Hive only logs that a table's SerDe or schema is out of reach.
        if (table.getCols().isEmpty()) {
            throw new HiveException("its columns cannot be read");
        }
        return HiveObjects.table(table.getTTable(), table.getCols());
    }
}
