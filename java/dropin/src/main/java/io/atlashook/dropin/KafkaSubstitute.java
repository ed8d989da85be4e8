package io.atlashook.dropin;

import java.util.List;
import java.util.Properties;
import java.util.function.Consumer;
import org.apache.atlas.kafka.KafkaNotification;

/** Up to Atlas 2.1, a hook's sender must be of this class. This is no API: it is loaded apart, and knows only the JDK and Atlas. */
public final class KafkaSubstitute extends KafkaNotification {
    private final Consumer<List<?>> send;
    private final Runnable onStart;

    /** The drop-in calls this. */
    public KafkaSubstitute(Consumer<List<?>> send, Runnable onStart) {
        super(new Properties());
        this.send = send;
        this.onStart = onStart;
    }

    @Override
    public <T> void send(NotificationType type, List<T> messages) {
        send.accept(messages);
    }

    @Override
    public void setCurrentUser(String user) {
        onStart.run();
    }
}
