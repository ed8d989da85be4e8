import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.TableType;
import org.apache.hadoop.hive.metastore.api.Database;
import org.apache.hadoop.hive.metastore.api.FieldSchema;
import org.apache.hadoop.hive.ql.metadata.Hive;
import org.apache.hadoop.hive.ql.metadata.Table;

/** Takes DATABASE and COUNT, and makes so many tables of ten columns there; and in `broken`, one whose SerDe is missing. */
public final class FillMetastore {
    private FillMetastore() {}

    public static void main(String[] arguments) throws Exception {
        Hive hive = Hive.get(new HiveConf());
        for (String name : new String[] {arguments[0], "broken"}) {
            hive.createDatabase(new Database(name, null, null, null), true);
        }
        for (int number = 0; number < Integer.parseInt(arguments[1]); number++) {
            Table table = table(arguments[0], "t" + number);
            if (number % 10 == 0) {
                table.setTableType(TableType.EXTERNAL_TABLE);
                table.setProperty("EXTERNAL", "TRUE");
            }
            hive.getMSC().createTable(table.getTTable());
        }
        if (hive.getAllTables("broken").isEmpty()) {
            Table broken = table("broken", "t");
            broken.setSerializationLib("com.example.MissingSerDe");
            hive.getMSC().createTable(broken.getTTable());
        }
        System.exit(0);
    }

    private static Table table(String database, String name) {
        Table table = new Table(database, name);
        List<FieldSchema> columns = new ArrayList<>();
        for (int number = 0; number < 10; number++) {
            columns.add(new FieldSchema("c" + number, "int", null));
        }
        table.setFields(columns);
        table.setOwner("etl");
        table.setSerializationLib("org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe");
        return table;
    }
}
