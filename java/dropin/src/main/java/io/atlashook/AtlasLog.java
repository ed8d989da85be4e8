package io.atlashook;

import java.util.function.BiConsumer;
import java.util.logging.Level;
import java.util.logging.Logger;

/** Logs where Atlas's hook does. Its SLF4J may be in a class loader that ours does not see. */
final class AtlasLog implements BiConsumer<Level, String> {
    private static final String NAME = "io.atlashook";

    private final ClassLoader atlas;

    AtlasLog(ClassLoader atlas) {
        this.atlas = atlas;
    }

    @Override
    public void accept(Level level, String message) {
        String method = slf4jMethod(level);
        try {
            Object logger = Class.forName("org.slf4j.LoggerFactory", true, atlas)
                    .getMethod("getLogger", String.class)
                    .invoke(null, NAME);
            Class.forName("org.slf4j.Logger", true, atlas)
                    .getMethod(method, String.class)
                    .invoke(logger, message);
        } catch (ReflectiveOperationException | LinkageError noSlf4j) {
            Logger.getLogger(NAME).log(level, message);
        }
    }

    private static String slf4jMethod(Level level) {
        if (level == Level.SEVERE) {
            return "error";
        }
        return level == Level.WARNING ? "warn" : "info";
    }
}
