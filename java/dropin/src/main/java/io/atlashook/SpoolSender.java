package io.atlashook;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.net.URISyntaxException;
import java.net.URL;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.logging.Level;

/** Writes the messages of Atlas's hooks to the spool. Nothing is thrown into the host. */
final class SpoolSender {
    private static final String ASYNCHRONOUS = "atlas.notification.hook.asynchronous";

    private final ClassLoader atlas;
    private final AtlasLog log;
    private final Method toJson;
    private final Path settingsFile;
    /** By source and topic, either of which may be null. */
    private final Map<List<String>, SharedHook> hooks = new ConcurrentHashMap<>();

    SpoolSender(ClassLoader atlas, AtlasLog log) throws ReflectiveOperationException, URISyntaxException {
        this.atlas = atlas;
        this.log = log;
        this.toJson =
                Class.forName("org.apache.atlas.type.AtlasType", false, atlas).getMethod("toV1Json", Object.class);
        this.settingsFile = findSettingsFile(atlas);
    }

    /** The file may be in the plugin's folder, where the SDK would not look. Null leaves the search to the SDK. */
    private static Path findSettingsFile(ClassLoader atlas) throws URISyntaxException {
        if (System.getProperty("atlas.conf") != null || System.getProperty("atlas.properties") != null) {
            return null;
        }
        URL found = atlas.getResource("atlas-application.properties");
        if (found == null || !found.getProtocol().equals("file")) {
            return null;
        }
        return Paths.get(found.toURI());
    }

    /** Throws if the library, the settings or the spool cannot be used, while the stock sender can still stay. */
    void requireUsableSettings() {
        AtlasHook.setLogCallback(log);
        Map<String, String> settings = new HashMap<>();
        settings.put("atlas.hook.ship", "false");
        AtlasHook.open(settingsFile, settings).close(Duration.ZERO);
    }

    /** Emits the messages one by one, so that a bad one does not cost the others. */
    void send(List<?> messages, String source, String topic) {
        SharedHook hook =
                hooks.computeIfAbsent(Arrays.asList(source, topic), key -> new SharedHook(() -> open(source, topic)));
        for (Object message : messages) {
            try {
                emit(hook.get(), message);
            } catch (Throwable cause) {
                log.accept(Level.SEVERE, "a message was not reported to Atlas: " + cause);
            }
        }
    }

    private void emit(AtlasHook hook, Object message) throws IllegalAccessException {
        try {
            // Atlas gives null for what it cannot write.
            hook.emit(String.valueOf(toJson.invoke(null, message)));
        } catch (InvocationTargetException failure) {
            hook.countInvalid("a message has no JSON form: " + failure.getCause());
            throw new IllegalArgumentException(failure.getCause());
        }
    }

    private AtlasHook open(String source, String topic) {
        Map<String, String> settings = new HashMap<>();
        settings.put("atlas.hook.source", source);
        settings.put("atlas.notification.hook.topic.name", topic);
        return AtlasHook.open(settingsFile, settings);
    }

    /** Call once Atlas has read its settings. */
    void warnOfExecutor() {
        try {
            Object settings = Class.forName("org.apache.atlas.ApplicationProperties", true, atlas)
                    .getMethod("get")
                    .invoke(null);
            Method getBoolean = settings.getClass().getMethod("getBoolean", String.class, boolean.class);
            boolean isAsynchronous = (Boolean) getBoolean.invoke(settings, ASYNCHRONOUS, true);
            if (isAsynchronous) {
                log.accept(
                        Level.WARNING,
                        "messages wait in Atlas's executor before they reach the spool, and a crash loses them; set "
                                + ASYNCHRONOUS + "=false");
            }
        } catch (ReflectiveOperationException | RuntimeException cause) {
            log.accept(Level.WARNING, "cannot tell whether " + ASYNCHRONOUS + " is false: " + cause);
        }
    }
}
