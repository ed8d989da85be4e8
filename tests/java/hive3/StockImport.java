import org.apache.atlas.ApplicationProperties;
import org.apache.atlas.AtlasClientV2;
import org.apache.atlas.hive.bridge.HiveMetaStoreBridge;
import org.apache.hadoop.hive.conf.HiveConf;

/** Takes Atlas's URL and a database, and runs Atlas's own importer, whose `main` wants a terminal. */
public final class StockImport {
    private StockImport() {}

    public static void main(String[] arguments) throws Exception {
        AtlasClientV2 client = new AtlasClientV2(new String[] {arguments[0]}, new String[] {"admin", "admin"});
        new HiveMetaStoreBridge(ApplicationProperties.get(), new HiveConf(), client).importHiveMetadata(arguments[1], null, true);
        System.exit(0);
    }
}
