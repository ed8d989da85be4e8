package org.apache.atlas.hive.hook;

import org.apache.atlas.plugin.classloader.AtlasPluginClassLoader;
import org.apache.hadoop.hive.ql.hooks.ExecuteWithHookContext;
import org.apache.hadoop.hive.ql.hooks.HookContext;

/** Stands in for Atlas's shim, which is not published: it runs the class of its own name in the plugin's loader. */
public final class HiveHook implements ExecuteWithHookContext {
    /** Hive calls this. */
    public HiveHook() {}

    @Override
    public void run(HookContext context) throws Exception {
        AtlasPluginClassLoader plugin = AtlasPluginClassLoader.getInstance("hive", getClass());
        Class<?> real = Class.forName(getClass().getName(), true, plugin);
        plugin.activate();
        try {
            ((ExecuteWithHookContext) real.getConstructor().newInstance()).run(context);
        } finally {
            plugin.deactivate();
        }
    }
}
