import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/** Runs two jobs to their end, with the listener's defaults. One posts to the daemon, and one writes to the spool. */
public class FlinkJobs {
    /** Takes the daemon's URL, Kafka's address, and a folder to write to. */
    public static void main(String[] arguments) throws Exception {
        Map<String, String> http = Map.of("type", "http", "url", arguments[0]);
        Map<String, String> spool = Map.of(
                "type", "atlas_hook",
                "properties.atlas.hook.ship", "false",
                "properties.atlas.hook.spool.dir", "flink-spool");
        String kafka = "'connector' = 'kafka', 'format' = 'json', 'scan.startup.mode' = 'earliest-offset',"
                + " 'scan.bounded.mode' = 'latest-offset', 'properties.bootstrap.servers' = '" + arguments[1] + "'";
        String scans = "CREATE TABLE scans (card STRING, gate INT) WITH ('topic' = 'scans', " + kafka + ")";
        String gates = "CREATE TABLE gates (gate INT) WITH ('topic' = 'gates', " + kafka + ")";
        String files = "CREATE TABLE files (card STRING) WITH ('connector' = 'filesystem', 'format' = 'json',"
                + " 'path' = 'file://" + arguments[2] + "')";
        run(http, "count_gates", scans, gates, "INSERT INTO gates SELECT gate FROM scans");
        run(spool, "keep_cards", scans, files, "INSERT INTO files SELECT card FROM scans");
        System.exit(0);
    }

    private static void run(Map<String, String> transport, String name, String... statements) throws Exception {
        Configuration settings = new Configuration();
        for (String key : "rest.bind-address rest.address jobmanager.bind-host taskmanager.bind-host".split(" ")) {
            settings.setString(key, "127.0.0.1");
        }
        settings.setString("pipeline.name", name);
        settings.setString("parallelism.default", "1");
        settings.setString(
                "execution.job-status-changed-listeners",
                "io.openlineage.flink.listener.OpenLineageJobStatusChangedListenerFactory");
        transport.forEach((key, value) -> settings.setString("openlineage.transport." + key, value));
        StreamTableEnvironment tables =
                StreamTableEnvironment.create(StreamExecutionEnvironment.getExecutionEnvironment(settings));
        for (String statement : statements) {
            tables.executeSql(statement).await();
        }
    }
}
