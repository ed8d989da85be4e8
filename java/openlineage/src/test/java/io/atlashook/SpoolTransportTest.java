package io.atlashook;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.core.type.TypeReference;
import io.openlineage.client.OpenLineage;
import io.openlineage.client.OpenLineageClientUtils;
import io.openlineage.client.OpenLineageConfig;
import io.openlineage.client.transports.Transport;
import io.openlineage.client.transports.TransportBuilder;
import io.openlineage.client.transports.TransportConfig;
import io.openlineage.client.transports.TransportResolver;
import java.io.ByteArrayInputStream;
import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SpoolTransportTest {
    private static final Logger LOG = Logger.getLogger("io.atlashook");

    private final List<String> errors = new CopyOnWriteArrayList<>();

    /** The hooks outlive their tests, and would log the deletion of their spools into a later one. */
    @TempDir
    static Path allDirs;

    private Path dir;

    @BeforeEach
    void makeDir() throws Exception {
        dir = Files.createTempDirectory(allDirs, "spool");
    }

    @BeforeEach
    void keepErrors() {
        LOG.setFilter(record -> {
            if (record.getLevel() == Level.SEVERE) {
                errors.add(record.getMessage() + ": " + record.getThrown());
            }
            return false;
        });
    }

    private static TransportConfig config(String keys) {
        byte[] yaml = ("transport: {type: atlas_hook, " + keys + "}").getBytes(UTF_8);
        TypeReference<OpenLineageConfig<?>> type = new TypeReference<OpenLineageConfig<?>>() {};
        return OpenLineageClientUtils.loadOpenLineageConfigYaml(new ByteArrayInputStream(yaml), type)
                .getTransportConfig();
    }

    private Transport transport() {
        return TransportResolver.resolveTransportByConfig(config("properties: {atlas.hook.spool.dir: " + dir + "}"));
    }

    private static OpenLineage.RunEvent writes(String table) {
        return OpenLineageClientUtils.runEventFromJson(("{'eventType': 'COMPLETE', 'eventTime': '2026-03-01T09:30:00Z',"
                        + " 'producer': 'urn:test', 'run': {'runId': '0195506c-0000-7000-8000-000000000001'},"
                        + " 'job': {'namespace': 'etl', 'name': 'fill_" + table + "'},"
                        + " 'outputs': [{'namespace': 'postgres://db1:5432', 'name': 'shop.public." + table + "'}]}")
                .replace('\'', '"'));
    }

    private String spooled() throws Exception {
        File output = dir.resolve("output").toFile();
        Process cat = new ProcessBuilder(
                        System.getProperty("program"), "-D", "atlas.hook.spool.dir=" + dir, "spool", "cat")
                .redirectOutput(output)
                .start();
        assertEquals(0, cat.waitFor());
        return new String(Files.readAllBytes(output.toPath()), UTF_8);
    }

    @Test
    void anEventIsInTheSpoolOnceEmitReturns() throws Exception {
        transport().emit(writes("top"));
        assertTrue(spooled().contains("shop.public.top@db1:5432"));
        assertEquals(Collections.emptyList(), errors);
    }

    @Test
    void manyTransportsWithTheSameSettingsAreOneWriter() throws Exception {
        for (int job = 0; job < 20; job++) {
            transport().emit(writes("t" + job));
        }
        File queue = dir.toFile().listFiles(File::isDirectory)[0];
        assertEquals(1, queue.list((folder, name) -> name.endsWith(".seg")).length);
    }

    @Test
    void wrongSettingsAreLoggedWithTheirCause() throws Exception {
        Transport transport = TransportResolver.resolveTransportByConfig(config("config: " + dir + "/absent"));
        transport.emit(writes("top"));
        transport.close();
        assertEquals(1, errors.size());
        assertTrue(errors.get(0).contains(dir + "/absent"), errors.get(0));
    }

    @Test
    void aRefusedEventIsLogged() {
        String keys = "properties: {atlas.hook.spool.dir: " + dir + ", atlas.hook.max.event.bytes: 1024}";
        String longName = String.join("", Collections.nCopies(2000, "x"));
        TransportResolver.resolveTransportByConfig(config(keys)).emit(writes(longName));
        assertTrue(errors.toString().contains("over the limit of 1024 bytes"), errors.toString());
    }

    @Test
    void aMissingSdkIsLogged() throws Exception {
        ClassLoader withoutOurs = new ClassLoader(getClass().getClassLoader()) {
            @Override
            protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
                if (name.startsWith("io.atlashook.")) {
                    throw new ClassNotFoundException(name);
                }
                return super.loadClass(name, resolve);
            }
        };
        URL[] ownJar = {
            SpoolTransport.class.getProtectionDomain().getCodeSource().getLocation()
        };
        try (URLClassLoader loader = new URLClassLoader(ownJar, withoutOurs)) {
            TransportBuilder builder = loader.loadClass(SpoolTransportBuilder.class.getName())
                    .asSubclass(TransportBuilder.class)
                    .getConstructor()
                    .newInstance();
            Transport transport = builder.build(builder.getConfig());
            transport.emit(writes("top"));
            transport.close();
        }
        assertTrue(errors.toString().contains("on the class path"), errors.toString());
    }

    @Test
    void anEnginesKeysAreAddedToThoseOfTheFile() {
        SpoolTransportConfig ofFile = (SpoolTransportConfig) config("config: /conf, properties: {a: 1, b: 2}");
        SpoolTransportConfig merged = ofFile.mergeWith((SpoolTransportConfig) config("properties: {b: 3}"));
        assertEquals("/conf", merged.file());
        assertEquals("{a=1, b=3}", merged.settings().toString());
    }

    @Test
    void nestedKeysAreJoinedWithDots() {
        SpoolTransportConfig nested =
                (SpoolTransportConfig) config("properties: {atlas: {hook: {ship: false}, a.b: 1}}");
        assertEquals("{atlas.hook.ship=false, atlas.a.b=1}", nested.settings().toString());
    }

    @Test
    void openLineageCannotPrintThePasswordsOfTheSettings() {
        TransportConfig config = config("properties: {atlas.rest.basic.auth.password: hunter2}");
        assertFalse((config + OpenLineageClientUtils.toJson(config)).contains("hunter2"));
    }
}
