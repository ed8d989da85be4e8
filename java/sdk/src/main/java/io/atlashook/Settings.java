package io.atlashook;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.net.URISyntaxException;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Properties;
import java.util.function.Function;
import java.util.stream.Collectors;

/** What only the JVM knows of the settings: its system properties and its class path. */
final class Settings {
    private Settings() {}

    /** All system properties, since a file may name any as {@code ${sys:name}}, and then the given keys. */
    static Map<String, String> keys(Map<String, ?> given) {
        Map<String, String> keys = new LinkedHashMap<>();
        Properties system = System.getProperties();
        for (String name : system.stringPropertyNames()) {
            keys.put(name, system.getProperty(name, ""));
        }
        given.forEach((key, value) -> {
            if (value != null) {
                // The removal moves the key to the end, after all system properties.
                keys.remove(key);
                keys.put(key, text(value));
            }
        });
        return keys;
    }

    static byte[][] encode(Map<String, String> keys) {
        return keys.entrySet().stream()
                .map(entry -> (entry.getKey() + "=" + entry.getValue()).getBytes(UTF_8))
                .toArray(byte[][]::new);
    }

    /** Gives {@code opener} the file where Atlas's own hook would look, or null to leave that to the library. */
    static byte[] withFile(Path given, Function<byte[], byte[]> opener) {
        String name = System.getProperty("atlas.properties", "atlas-application.properties");
        String dir = System.getProperty("atlas.conf");
        Function<Object, byte[]> byPath = path -> opener.apply(path.toString().getBytes(UTF_8));
        if (given != null) {
            return byPath.apply(given);
        } else if (System.getProperty("atlas.properties") != null && new File(name).isFile()) {
            return byPath.apply(name);
        } else if (dir != null) {
            return byPath.apply(new File(dir, name));
        }
        URL url = System.getenv("ATLAS_HOOK_CONFIG") == null ? Settings.class.getResource("/" + name) : null;
        if (url == null) {
            return opener.apply(null);
        }
        try {
            if (url.getProtocol().equals("file")) {
                return byPath.apply(new File(url.toURI()));
            }
            return withCopy(url, byPath);
        } catch (IOException | URISyntaxException cause) {
            throw new AtlasHookException(AtlasHookException.Kind.SETTINGS, "cannot read " + url + ": " + cause, cause);
        }
    }

    /** The library reads only files, and this one is inside a jar. */
    private static byte[] withCopy(URL url, Function<Object, byte[]> opener) throws IOException {
        Path own = Files.createTempDirectory("atlas-hook-");
        Path copy = own.resolve("atlas-application.properties");
        try (InputStream content = url.openStream()) {
            Files.copy(content, copy);
            return opener.apply(copy);
        } finally {
            Files.deleteIfExists(copy);
            Files.delete(own);
        }
    }

    private static String text(Object value) {
        if (value instanceof Collection) {
            return join((Collection<?>) value);
        }
        if (value instanceof Object[]) {
            return join(Arrays.asList((Object[]) value));
        }
        return value.toString();
    }

    private static String join(Collection<?> items) {
        return items.stream().map(String::valueOf).collect(Collectors.joining(","));
    }
}
