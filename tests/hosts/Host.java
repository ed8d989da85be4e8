import io.atlashook.AtlasHook;
import io.atlashook.AtlasHookException;
import io.atlashook.Column;
import io.atlashook.ColumnLineage;
import io.atlashook.DataPath;
import io.atlashook.Falcon;
import io.atlashook.Hbase;
import io.atlashook.Hive;
import io.atlashook.Item;
import io.atlashook.Job;
import io.atlashook.Kafka;
import io.atlashook.Rdbms;
import io.atlashook.Reference;
import io.atlashook.Sqoop;
import io.atlashook.Storm;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;

/** As host.py. */
public class Host {
    public static void main(String[] arguments) throws Exception {
        try (AtlasHook hook = AtlasHook.open()) {
            if (Arrays.asList(arguments).contains("builders")) {
                emitEveryBuilder(hook);
                return;
            }
            BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
            if (Arrays.asList(arguments).contains("check")) {
                input.lines().forEach(line -> System.out.println(check(hook, line)));
                return;
            }
            if (Arrays.asList(arguments).contains("applied")) {
                input.lines().forEach(line -> System.out.println(apply(hook, line)));
                return;
            }
            for (String line; (line = input.readLine()) != null; ) {
                hook.emit(line);
                System.out.println("accepted");
            }
            System.out.println(hook.flushStatus(Duration.ofMinutes(2)).name().toLowerCase(java.util.Locale.ROOT));
        }
    }

    private static String check(AtlasHook hook, String json) {
        try {
            return hook.check(json) ? "checked" : "unchecked";
        } catch (AtlasHookException error) {
            return "bad: " + error.getMessage();
        }
    }

    private static String apply(AtlasHook hook, String json) {
        hook.emit(json);
        try {
            return hook.waitUntilApplied(Duration.ofMinutes(2)) ? "applied" : "waiting";
        } catch (AtlasHookException error) {
            return error.kind().name().toLowerCase(java.util.Locale.ROOT) + ": " + error.getMessage();
        }
    }

    private static void emitEveryBuilder(AtlasHook hook) {
        Instant time = Instant.ofEpochSecond(1_600_000_000);
        Hive.Table orders = new Hive.Table("sales.orders")
                .columns(new Column("id", "bigint").comment("key"))
                .partitionKeys(new Column("day", "date"))
                .comment("all")
                .owner("etl")
                .location("hdfs://nn/orders")
                .created(time);
        Hive.Table view = new Hive.Table("sales.v").column("id", "bigint").viewText("select 1");
        Hive.Table old = new Hive.Table("sales.old").column("a", "int");
        Kafka.Topic topic = new Kafka.Topic("clicks").attribute("partitionCount", 3);
        Falcon.Feed feed = new Falcon.Feed("f", "days(1)").storage(orders).cluster("c").colo("east");
        hook.emitAll(Arrays.asList(
                new Hive.Database("sales").location("s3a://lake/sales"),
                new Hive.Query("INSERT")
                        .inputs(orders)
                        .outputs(view)
                        .columns(new ColumnLineage("sales.v.id").inputs("sales.orders.id").expression("id + 1"))
                        .operation("QUERY")
                        .writeType("UPDATE")
                        .id("q1")
                        .user("ann")
                        .started(time),
                new Job("top").inputs(orders).outputs(view).column("sales.v.id", "sales.orders.id").query("select"),
                new Job("copy")
                        .typeName("Process")
                        .inputs(new DataPath("gs://b/d"), new DataPath("abfss://c@a.dfs.core.windows.net/d"))
                        .inputs(new Reference("hive_table", "sales.orders@primary"))
                        .outputs(new DataPath("ofs://om/v/b/k"), new Item("DataSet", "report")),
                new Rdbms.Table("postgresql://db1/shop", "public.t").column("id", "int").comment("rows"),
                new Hbase.Table("ns:t").families("cf"),
                new Sqoop.Transfer("import", "jdbc:mysql://db1/shop", "sales.orders").table("t"),
                new Sqoop.Transfer("export", "jdbc:mysql://db1/shop", "sales.orders").query("select 1"),
                new Storm.Topology("count")
                        .id("count-1")
                        .inputs(topic)
                        .outputs(new DataPath("hdfs://nn/counts"))
                        .nodes(new Storm.Node("in", "In"), new Storm.Node("out", "Out").inputs("in")),
                new Falcon.Process("p", "days(1)").inputs(feed).outputs(new Falcon.Feed("g", "days(1)")).cluster("c").colo("east"),
                old,
                old.renameColumn("a", "b"),
                new Hive.Table("sales.old").column("b", "int").rename("new"),
                new Hive.Table("sales.gone"),
                new Hive.Table("sales.gone").drop()));
    }
}
