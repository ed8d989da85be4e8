package io.atlashook;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.atlashook.AtlasHookException.Kind;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BooleanSupplier;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.logging.StreamHandler;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(300)
class AtlasHookTest {
    private static final String EVENT = "{\"typeName\":\"hive_db\",\"attributes\":{\"qualifiedName\":\"a@b\"}}";

    @TempDir
    Path dir;

    private final Map<String, Object> settings = new HashMap<>();

    @BeforeEach
    void useOwnSpool() {
        settings.put("atlas.hook.spool.dir", dir.resolve("spool"));
        settings.put("atlas.hook.ship", false);
    }

    /** A close with no time does not wait for the shipper, whose last files would race with the folder's deletion. */
    @AfterEach
    @Timeout(60)
    void waitForShippers() throws InterruptedException {
        waitUntil(() -> Arrays.stream(new File("/proc/self/task").listFiles()).noneMatch(AtlasHookTest::isShipper));
    }

    private static boolean isShipper(File thread) {
        try {
            return Files.readAllLines(thread.toPath().resolve("comm")).contains("atlas-ship");
        } catch (IOException ended) {
            return false;
        }
    }

    private List<String> run(String... command) throws Exception {
        File output = dir.resolve("output").toFile();
        int code = new ProcessBuilder(command)
                .redirectErrorStream(true)
                .redirectOutput(output)
                .start()
                .waitFor();
        List<String> lines = Files.readAllLines(output.toPath());
        assertEquals(0, code, lines.toString());
        return lines;
    }

    private List<String> spooled() throws Exception {
        return run(System.getProperty("program"), "-D", "atlas.hook.spool.dir=" + dir.resolve("spool"), "spool", "cat");
    }

    private void shipTo(ServerSocket silent) {
        settings.put("atlas.kafka.bootstrap.servers", "127.0.0.1:" + silent.getLocalPort());
        settings.put("atlas.hook.ship", true);
    }

    private static ServerSocket silentBroker() throws IOException {
        return new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
    }

    private static void waitUntil(BooleanSupplier isSo) throws InterruptedException {
        while (!isSo.getAsBoolean()) {
            System.gc();
            Thread.sleep(20);
        }
    }

    private static int threads() {
        return new File("/proc/self/task").list().length;
    }

    private static long residentBytes() throws IOException {
        return 4096
                * Long.parseLong(
                        Files.readAllLines(Paths.get("/proc/self/statm")).get(0).split(" ")[1]);
    }

    @Test
    void emojiAndNulSurvive() throws Exception {
        try (AtlasHook hook = AtlasHook.open(settings)) {
            hook.emit(new Hive.Table("db.t").comment("a\0b \"\\ é😀").attribute("parameters", new HashMap<>()));
            hook.emit(EVENT.replace("a@b", "😀@b"));
        }
        List<String> lines = spooled();
        assertTrue(lines.get(0).contains("\"a\\u0000b \\\"\\\\ é😀\""), lines.get(0));
        assertTrue(lines.get(1).contains("😀@b"), lines.get(1));
    }

    @Test
    void aBuilderTellsItsNameAndComparesByWhatItWasGiven() {
        assertEquals("db.t@east", new Hive.Table("Db.T").qualifiedName("east"));
        assertEquals(
                "p.d.t@bigquery",
                new Rdbms.Table("bigquery", "p.d.t").owner("ann").qualifiedName("east"));
        assertEquals(new Job("j").input("s3://b/a.csv"), new Job("j").input("s3://b/a.csv"));
        assertFalse(new Job("j").description("d").equals(new Job("j")));
        assertEquals(
                new Job("j").description("d").hashCode(),
                new Job("j").description("d").hashCode());
        assertThrows(AtlasHookException.class, () -> new Hive.Table("a.b.c").qualifiedName("east"));
    }

    @Test
    void aRefusalNamesItsCauseAndSpoilsItsWholeBatch() {
        try (AtlasHook hook = AtlasHook.open(settings)) {
            AtlasHookException refusal = assertThrows(
                    AtlasHookException.class,
                    () -> hook.emitAll(Arrays.<Event>asList(() -> EVENT, new Hive.Table("a.b.c"))));
            assertEquals(Kind.INVALID_EVENT, refusal.kind());
            assertTrue(refusal.getMessage().startsWith("event 1: \"a.b.c\""), refusal.getMessage());
            refusal = assertThrows(
                    AtlasHookException.class, () -> hook.emit(new Item("DataSet", "x").attribute("size", Double.NaN)));
            assertTrue(refusal.getMessage().startsWith("size is a java.lang.Double"), refusal.getMessage());
            assertEquals(0, hook.stats().accepted());
            assertEquals(3, hook.stats().refused());
        }
        settings.put("atlas.hook.spool.sync", "often");
        assertEquals(
                Kind.SETTINGS,
                assertThrows(AtlasHookException.class, () -> AtlasHook.open(settings))
                        .kind());
    }

    @Test
    void theFileIsFoundThroughAtlasConf() throws Exception {
        Files.write(
                dir.resolve("atlas-application.properties"), "atlas.cluster.name=on-${sys:os.name}".getBytes(UTF_8));
        System.setProperty("atlas.conf", dir.toString());
        try (AtlasHook hook = AtlasHook.open(settings)) {
            hook.emit(new Kafka.Topic("clicks"));
        } finally {
            System.clearProperty("atlas.conf");
        }
        assertTrue(spooled().get(0).contains("clicks@on-Linux"));
    }

    @Test
    void theFileMayBeInsideAJar() throws Exception {
        Path jar = dir.resolve("settings.jar");
        try (ZipOutputStream zip = new ZipOutputStream(Files.newOutputStream(jar))) {
            zip.putNextEntry(new ZipEntry("atlas-application.properties"));
            zip.write(("atlas.hook.spool.dir=" + dir.resolve("spool")).getBytes(UTF_8));
        }
        run(
                System.getProperty("java.home") + "/bin/java",
                "-cp",
                jar + ":" + System.getProperty("java.class.path"),
                EmitsAtShutdown.class.getName());
        assertEquals(101, spooled().size());
    }

    @Test
    void anInterruptEndsAWaitAndTheCountsOutliveTheClose() {
        settings.put("atlas.hook.entity.ignore.pattern", Arrays.asList("tmp.*", "scratch.*"));
        AtlasHook hook = AtlasHook.open(settings);
        hook.emitAll(Arrays.asList(new Kafka.Topic("tmp"), new Kafka.Topic("kept")));
        Thread.currentThread().interrupt();
        assertFalse(hook.flush(Duration.ofDays(1)));
        assertTrue(Thread.interrupted());
        hook.close();
        assertEquals(1, hook.stats().ignored());
        assertEquals(1, hook.stats().pending());
    }

    @Test
    void aCloseThatRacesWithEmitsLosesNothingThatWasAccepted() throws Exception {
        AtlasHook hook = AtlasHook.open(settings);
        List<CompletableFuture<Integer>> counts = new ArrayList<>();
        for (int thread = 0; thread < 4; thread++) {
            counts.add(CompletableFuture.supplyAsync(
                    () -> {
                        for (int count = 0; ; count++) {
                            try {
                                hook.emit(EVENT);
                            } catch (AtlasHookException refusal) {
                                assertEquals(Kind.CLOSED, refusal.kind());
                                return count;
                            }
                        }
                    },
                    work -> new Thread(work).start()));
        }
        while (hook.stats().accepted() < 1000) {
            Thread.yield();
        }
        hook.close();
        hook.close();
        int accepted = counts.stream().mapToInt(CompletableFuture::join).sum();
        assertEquals(accepted, spooled().size());
    }

    static final class EmitsAtShutdown {
        public static void main(String[] arguments) {
            AtlasHook hook = AtlasHook.open();
            hook.emitAll(Collections.nCopies(100, () -> EVENT));
            Runtime.getRuntime().addShutdownHook(new Thread(() -> {
                hook.emit(EVENT);
                hook.flush(Duration.ZERO);
                hook.stats();
            }));
        }
    }

    @Test
    void aShutdownHookCanEmitAndJniChecksFindNothing() throws Exception {
        List<String> output = run(
                System.getProperty("java.home") + "/bin/java",
                "-Xcheck:jni",
                "-cp",
                System.getProperty("java.class.path"),
                "-Datlas.hook.ship=false",
                "-Datlas.hook.spool.dir=" + dir.resolve("spool"),
                EmitsAtShutdown.class.getName());
        assertEquals(new ArrayList<>(), output);
        assertEquals(101, spooled().size());
    }

    @Test
    void eachClassLoaderLoadsItsOwnAndAFailedLoadCanBeTriedAgain() throws Exception {
        URL[] classes = {AtlasHook.class.getProtectionDomain().getCodeSource().getLocation()};
        Path unpackDir = dir.resolve("unpack");
        settings.put("atlas.hook.native.dir", unpackDir);
        for (int round = 0; round < 2; round++) {
            try (URLClassLoader loader = new URLClassLoader(classes, null)) {
                Class<?> own = loader.loadClass(AtlasHook.class.getName());
                assertNotSame(AtlasHook.class, own);
                Throwable failure = assertThrows(
                                InvocationTargetException.class,
                                () -> own.getMethod("open", Map.class).invoke(null, settings))
                        .getCause();
                assertTrue(
                        failure.toString().matches(".*AtlasHookException.*set atlas.hook.native.dir.*"),
                        failure.toString());
                Files.createDirectory(unpackDir);
                try (AutoCloseable hook =
                        (AutoCloseable) own.getMethod("open", Map.class).invoke(null, settings)) {
                    own.getMethod("emit", String.class).invoke(hook, EVENT);
                }
                // This fails if anything was left in it.
                Files.delete(unpackDir);
            }
        }
        assertEquals(2, spooled().size());
    }

    @Test
    void logsReachTheLoggerOrACallback() throws Exception {
        List<String> lines = new CopyOnWriteArrayList<>();
        Logger logger = Logger.getLogger("io.atlashook");
        Handler handler = new StreamHandler() {
            @Override
            public synchronized void publish(LogRecord record) {
                lines.add(record.getLevel() + " " + record.getMessage());
            }
        };
        logger.addHandler(handler);
        try (ServerSocket broker = silentBroker()) {
            settings.remove("atlas.hook.ship");
            AtlasHook.open(settings).close();
            waitUntil(() -> lines.toString().contains("WARNING no destination"));
            AtlasHook.setLogCallback((level, message) -> lines.add("called: " + message));
            shipTo(broker);
            AtlasHook hook = AtlasHook.open(settings);
            hook.emit(EVENT);
            waitUntil(() -> lines.toString().matches(".*called: .*Kafka does not answer.*")
                    && hook.stats().outage().isPresent());
            assertFalse(hook.close(Duration.ZERO));
        } finally {
            logger.removeHandler(handler);
            AtlasHook.setLogCallback(null);
        }
    }

    @Test
    void abandonedHooksAreFreed() throws Exception {
        int before = threads();
        for (int count = 0; count < 200; count++) {
            AtlasHook.open(settings).emit(EVENT);
        }
        waitUntil(() -> threads() < before + 10);
        assertEquals(200, spooled().size());
    }

    /** The heap is fixed at 64 MB and touched at the start, so any growth is native. */
    @Test
    void aMillionEventsInAnOutageLeaveMemoryAndThreadsLevel() throws Exception {
        try (ServerSocket broker = silentBroker()) {
            shipTo(broker);
            AtlasHook hook = AtlasHook.open(settings);
            long bytes = 0;
            int threads = 0;
            for (int count = 0; count < 1_000_000; count++) {
                hook.emit(EVENT);
                if (count == 200_000) {
                    waitUntil(() -> hook.stats().outage().isPresent());
                    bytes = residentBytes();
                    threads = threads();
                }
            }
            assertEquals(1_000_000, hook.stats().pending());
            assertTrue(residentBytes() < bytes + (24 << 20), residentBytes() + " after " + bytes);
            assertTrue(threads() <= threads + 3, threads() + " after " + threads);
            hook.close(Duration.ZERO);
        }
    }
}
