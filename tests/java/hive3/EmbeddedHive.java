import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;
import org.apache.hadoop.hive.ql.DriverFactory;
import org.apache.hadoop.hive.ql.IDriver;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;

/** What `RunHive` needs of Hive 3. If its default file system is HDFS, it starts one. */
final class EmbeddedHive {
    private EmbeddedHive() {}

    static HiveConf start() throws Exception {
        HiveConf conf = new HiveConf();
        if (conf.get("fs.defaultFS").startsWith("hdfs:")) {
            DefaultMetricsSystem.setMiniClusterMode(true);
            NameNode.format(new Configuration(conf));
            NameNode.createNameNode(new String[0], new Configuration(conf));
            DataNode node = DataNode.createDataNode(new String[0], new Configuration(conf));
            while (!node.isDatanodeFullyStarted()) {
                Thread.sleep(20);
            }
        }
        if (conf.getBoolean("hive.support.concurrency", false)) {
            TxnDbUtil.prepDb(conf);
        }
        return conf;
    }

    static boolean succeeds(HiveConf conf, String statement) {
        try (IDriver driver = DriverFactory.newDriver(conf)) {
            return driver.run(statement).getResponseCode() == 0;
        }
    }
}
