package io.atlashook;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Locale;

/** The library. Text crosses as UTF-8. A reply is null, or a status or a level in one byte and then its text. */
final class Native {
    static final String DIR_KEY = "atlas.hook.native.dir";

    // The statuses of atlas_hook.h.
    static final int PENDING = 1;
    static final int BAD_ARGUMENT = 2;
    static final int SETTINGS = 3;
    static final int INVALID_EVENT = 4;
    static final int SPOOL_FULL = 5;
    static final int IO = 6;
    static final int CLOSED = 7;
    static final int UNDELIVERABLE = 9;
    static final int UNCHECKED = 10;
    static final int MISSING = 11;
    static final int CANNOT_CONFIRM = 12;

    // Its log levels.
    static final int LOG_WARNING = 30;
    static final int LOG_ERROR = 40;

    private static boolean isLoaded;

    private Native() {}

    static native byte[] open(byte[] file, byte[][] settings, long[] handle);

    static native byte[] emit(long handle, byte[] json);

    static native byte[] emitAll(long handle, byte[][] events);

    static native byte[] checkEvent(long handle, byte[] json);

    static native byte[] flush(long handle, long timeoutMs);

    static native byte[] waitUntilApplied(long handle, long timeoutMs);

    static native byte[] sync(
            long handle, SyncCall call, boolean delete, long maxDelete, boolean dryRun, long timeoutMs);

    static native boolean canSync(long handle);

    static native byte[] countInvalid(long handle, byte[] reason);

    static native byte[] stats(long handle, long[] counts);

    static native byte[] close(long handle, long timeoutMs);

    static native void release(long handle);

    static native byte[] qualifiedName(byte[] json, byte[] namespace);

    static native byte[] takeLog();

    /** Throws for an error. False if events are still pending. */
    static boolean check(byte[] reply) {
        if (reply != null && reply[0] > PENDING) {
            throw new AtlasHookException(AtlasHookException.Kind.of(reply[0]), text(reply), null);
        }
        return !hasStatus(reply, PENDING);
    }

    static boolean hasStatus(byte[] reply, int status) {
        return reply != null && reply[0] == status;
    }

    static String text(byte[] reply) {
        return new String(reply, 1, reply.length - 1, UTF_8);
    }

    /** Loads a copy of the library, since a JVM lets only one class loader have a file. A failure can be tried again. */
    static synchronized void load(String givenDir) {
        if (isLoaded) {
            return;
        }
        String dir = givenDir != null
                ? givenDir
                : System.getenv().getOrDefault("ATLAS_HOOK_NATIVE_DIR", System.getProperty("java.io.tmpdir"));
        String platform = platform();
        String file = System.mapLibraryName("atlas_hook");
        try (InputStream library = Native.class.getResourceAsStream("native/" + platform + "/" + file)) {
            if (library == null) {
                throw new AtlasHookException(
                        AtlasHookException.Kind.NATIVE_LIBRARY, "this jar has no library for " + platform, null);
            }
            // The folder is private, so no other user can swap the file.
            Path own = Files.createTempDirectory(Paths.get(dir), "atlas-hook-");
            Path copy = own.resolve(file).toAbsolutePath();
            try {
                Files.copy(library, copy);
                System.load(copy.toString());
                isLoaded = true;
            } finally {
                // On NFS a mapped file stays, which is no reason to fail.
                copy.toFile().delete();
                own.toFile().delete();
            }
        } catch (IOException | LinkageError | SecurityException | IllegalArgumentException cause) {
            String message = "cannot load the native library through " + dir + ": " + cause
                    + ". If that folder is full or no-exec, set " + DIR_KEY + " to another";
            throw new AtlasHookException(AtlasHookException.Kind.NATIVE_LIBRARY, message, cause);
        }
    }

    /** As in the name of the library's folder in the jar, such as {@code linux-x86_64}. */
    private static String platform() {
        String name = System.getProperty("os.name") + "-" + System.getProperty("os.arch");
        return name.toLowerCase(Locale.ROOT).replace("amd64", "x86_64").replace("mac os x", "macos");
    }
}
