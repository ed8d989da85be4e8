package io.atlashook;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.regex.Pattern;

/** What stands in for Atlas's sender, in each of its versions. */
final class Substitutes {
    /** The methods that a sender must have in the versions that we know, with their parameters. */
    private static final Pattern KNOWN = Pattern.compile("(init|setCurrentUser|createConsumers|close|isReady)\\b.*"
            + "|send (NotificationType|String) (List|Object\\[\\])( MessageSource( long)?)?");

    private Substitutes() {}

    static Object of(Class<?> type, SpoolSender sender) throws IOException, ReflectiveOperationException {
        if (type.getName().equals("org.apache.atlas.kafka.KafkaNotification")) {
            requireKnown(
                    Class.forName("org.apache.atlas.notification.NotificationInterface", false, type.getClassLoader()));
            Consumer<List<?>> send = messages -> sender.send(messages, null, null);
            Runnable onStart = sender::warnOfExecutor;
            Class<?> subclass = new LoaderBelow(type.getClassLoader()).define("io.atlashook.dropin.KafkaSubstitute");
            return subclass.getConstructor(Consumer.class, Runnable.class).newInstance(send, onStart);
        }
        requireKnown(type);
        return Proxy.newProxyInstance(
                type.getClassLoader(),
                new Class<?>[] {type},
                (proxy, method, arguments) -> answer(sender, method, arguments));
    }

    private static void requireKnown(Class<?> type) throws NoSuchMethodException {
        for (Method method : type.getMethods()) {
            StringBuilder signature = new StringBuilder(method.getName());
            for (Class<?> parameter : method.getParameterTypes()) {
                signature.append(' ').append(parameter.getSimpleName());
            }
            boolean matters = Modifier.isAbstract(method.getModifiers())
                    || method.getName().equals("send");
            if (!type.isInterface() || (matters && !KNOWN.matcher(signature).matches())) {
                throw new NoSuchMethodException(
                        "this version of " + type.getName() + " is not known, with its " + signature);
            }
        }
    }

    private static Object answer(SpoolSender sender, Method method, Object[] arguments)
            throws ReflectiveOperationException {
        switch (method.getName()) {
            case "send":
                send(sender, arguments);
                return null;
            case "setCurrentUser":
                sender.warnOfExecutor();
                return null;
            case "isReady":
                return true;
            case "createConsumers":
                throw new UnsupportedOperationException("the drop-in of atlas-hook only sends");
            default:
                // The rest do nothing. That includes `close`, which Atlas calls before it drains its executor.
                return method.getDeclaringClass() == Object.class ? method.invoke(sender, arguments) : null;
        }
    }

    /** The arguments are a topic or a notification type, the messages, and in newer versions their source. */
    private static void send(SpoolSender sender, Object[] arguments) throws ReflectiveOperationException {
        String topic = arguments[0] instanceof String ? (String) arguments[0] : null;
        List<?> messages =
                arguments[1] instanceof List ? (List<?>) arguments[1] : Arrays.asList((Object[]) arguments[1]);
        Object source = arguments.length > 2 ? arguments[2] : null;
        String sourceName = null;
        if (source != null) {
            sourceName = (String) source.getClass().getMethod("getSource").invoke(source);
        }
        sender.send(messages, sourceName, topic);
    }

    /** Defines one of our classes where it sees Atlas's. The plugin loader delegates only in its public `loadClass`. */
    private static final class LoaderBelow extends ClassLoader {
        private final ClassLoader atlas;

        LoaderBelow(ClassLoader atlas) {
            super(null);
            this.atlas = atlas;
        }

        @Override
        protected Class<?> findClass(String name) throws ClassNotFoundException {
            return atlas.loadClass(name);
        }

        Class<?> define(String name) throws IOException {
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            try (InputStream input = Substitutes.class.getResourceAsStream("/" + name.replace('.', '/') + ".class")) {
                for (int next = input.read(); next >= 0; next = input.read()) {
                    bytes.write(next);
                }
            }
            return defineClass(name, bytes.toByteArray(), 0, bytes.size());
        }
    }
}
