import java.io.IOException;
import java.util.Optional;
import org.apache.atlas.plugin.classloader.AtlasPluginClassLoader;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.coprocessor.MasterCoprocessor;
import org.apache.hadoop.hbase.coprocessor.MasterCoprocessorEnvironment;
import org.apache.hadoop.hbase.coprocessor.MasterObserver;
import org.apache.hadoop.hbase.coprocessor.ObserverContext;

/** Stands in for Atlas's shim, which is not published, for the creation of tables. */
public final class HBaseShim implements MasterCoprocessor, MasterObserver {
    private final AtlasPluginClassLoader plugin;
    private final MasterObserver real;

    /** HBase calls this. */
    public HBaseShim() throws Exception {
        plugin = AtlasPluginClassLoader.getInstance("hbase", getClass());
        Class<?> type = Class.forName("org.apache.atlas.hbase.hook.HBaseAtlasCoprocessor", true, plugin);
        plugin.activate();
        try {
            real = (MasterObserver) type.getConstructor().newInstance();
        } finally {
            plugin.deactivate();
        }
    }

    @Override
    public Optional<MasterObserver> getMasterObserver() {
        return Optional.of(this);
    }

    @Override
    public void postCreateTable(ObserverContext<MasterCoprocessorEnvironment> context, TableDescriptor table, RegionInfo[] regions) throws IOException {
        plugin.activate();
        try {
            real.postCreateTable(context, table, regions);
        } finally {
            plugin.deactivate();
        }
    }
}
