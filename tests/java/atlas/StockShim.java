import org.apache.atlas.plugin.classloader.AtlasPluginClassLoader;

/** Runs StockHook from the folder `atlas-test-plugin-impl`, as Atlas's shims run their hooks. */
public final class StockShim {
    private StockShim() {}

    public static void main(String[] arguments) throws Exception {
        AtlasPluginClassLoader plugin = AtlasPluginClassLoader.getInstance("test", StockShim.class);
        Class<?> hook = Class.forName("StockHook", true, plugin);
        plugin.activate();
        ((Runnable) hook.getConstructor().newInstance()).run();
    }
}
