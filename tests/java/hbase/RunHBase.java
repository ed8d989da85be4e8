import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.LocalHBaseCluster;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.zookeeper.server.ZooKeeperServer;

/** Takes a port for ZooKeeper, starts HBase in the working folder, creates a table, and halts as a kill would. */
public final class RunHBase {
    private RunHBase() {}

    public static void main(String[] arguments) throws Exception {
        Thread.currentThread().setUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        ServerCnxnFactory.createFactory(new java.net.InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])), 100)
                .startup(new ZooKeeperServer(new File("zookeeper"), new File("zookeeper"), 2000));
        Configuration conf = HBaseConfiguration.create();
        conf.set("hbase.zookeeper.quorum", "127.0.0.1");
        conf.set("hbase.zookeeper.property.clientPort", arguments[0]);
        conf.set("hbase.tmp.dir", new File("hbase").getAbsolutePath());
        conf.set("hbase.unsafe.stream.capability.enforce", "false");
        conf.set("hbase.coprocessor.master.classes", "HBaseShim");
        for (String role : new String[] {"master", "regionserver"}) {
            conf.set("hbase." + role + ".hostname", "localhost");
            conf.set("hbase." + role + ".port", "0");
            conf.set("hbase." + role + ".info.port", "-1");
        }
        LocalHBaseCluster cluster = new LocalHBaseCluster(conf, 1, 1);
        cluster.startup();
        while (cluster.getActiveMaster() == null || !cluster.getActiveMaster().isInitialized()) {
            Thread.sleep(100);
        }
        ConnectionFactory.createConnection(conf).getAdmin().createTable(TableDescriptorBuilder.newBuilder(TableName.valueOf("clicks"))
                .setColumnFamily(ColumnFamilyDescriptorBuilder.of("page"))
                .build());
        Runtime.getRuntime().halt(0);
    }
}
