package io.atlashook;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.logging.Level;

/**
 * Puts the spool under Atlas's own hooks. Atlas initialises this class when it reads this line of its settings, which is just
 * before it makes its sender:
 *
 * <pre>atlas.hook.dropin=${const:io.atlashook.DropIn.INSTALLED}</pre>
 *
 * On any failure it logs why, and leaves the stock sender in place.
 */
public final class DropIn {
    /** The value is not used. Reading it initialises this class. */
    public static final String INSTALLED = "true";

    private static final String PROVIDER = "org.apache.atlas.kafka.NotificationProvider";

    static {
        AtlasLog log = new AtlasLog(DropIn.class.getClassLoader());
        try {
            Class<?> provider = findProvider();
            if (provider != null) {
                log = new AtlasLog(provider.getClassLoader());
                install(provider, log);
            }
        } catch (Throwable cause) {
            log.accept(Level.SEVERE, "the drop-in is not installed, and Atlas's own sender stays: " + cause);
        }
    }

    private DropIn() {}

    /** A hook's classes are in a plugin class loader, which only the call stack leads to. Null if this is no hook's host. */
    private static Class<?> findProvider() {
        for (Class<?> caller : new CallStack().classes()) {
            if (caller.getName().startsWith("org.apache.atlas.")) {
                try {
                    return Class.forName(PROVIDER, false, caller.getClassLoader());
                } catch (ClassNotFoundException notInThisLoader) {
                    continue;
                }
            }
        }
        return null;
    }

    private static void install(Class<?> provider, AtlasLog log) throws Exception {
        Field cache = findCache(provider);
        cache.setAccessible(true);
        if (cache.get(null) != null) {
            throw new IllegalStateException("Atlas has made its sender already");
        }
        SpoolSender sender = new SpoolSender(provider.getClassLoader(), log);
        Object substitute = Substitutes.of(cache.getType(), sender);
        sender.requireUsableSettings();
        cache.set(null, substitute);
        log.accept(Level.INFO, "the drop-in is installed: Atlas's hooks write to the spool of atlas-hook");
    }

    /** The private field in which the provider keeps its one sender. */
    private static Field findCache(Class<?> provider) throws NoSuchFieldException {
        for (Field field : provider.getDeclaredFields()) {
            boolean isKnown = field.getName().equals("notificationProvider")
                    || field.getName().equals("kafka");
            if (isKnown && Modifier.isStatic(field.getModifiers()) && !Modifier.isFinal(field.getModifiers())) {
                return field;
            }
        }
        throw new NoSuchFieldException("this version of " + PROVIDER + " is not known");
    }

    /** Java 8 has no StackWalker. */
    private static final class CallStack extends SecurityManager {
        Class<?>[] classes() {
            return getClassContext();
        }
    }
}
