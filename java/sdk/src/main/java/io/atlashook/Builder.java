package io.atlashook;

import static java.nio.charset.StandardCharsets.UTF_8;

/**
 * Says what a table or a job is. The library makes the names and the messages, when it is emitted.
 *
 * @param <B> its own class
 */
public abstract class Builder<B extends Builder<B>> extends Part<B> implements Event {
    Builder(Object... pairs) {
        super(pairs);
    }

    /** The event that deletes it, with all that it owns. */
    public final Event drop() {
        return event("builder", "drop", "of", this);
    }

    /** The name that its entity has in Atlas, for a sender with this {@code atlas.metadata.namespace}. */
    public final String qualifiedName(String namespace) {
        Native.load(null);
        byte[] reply = Native.qualifiedName(toJson().getBytes(UTF_8), namespace.getBytes(UTF_8));
        Native.check(reply);
        return Native.text(reply);
    }

    @Override
    public final String toJson() {
        return Json.of(this);
    }

    static Event event(Object... pairs) {
        String json = Json.of(new Fields(pairs));
        return () -> json;
    }

    private static final class Fields extends Part<Fields> {
        Fields(Object... pairs) {
            super(pairs);
        }
    }
}
