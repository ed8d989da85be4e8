package io.atlashook;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * A builder, or a piece of one. Its setters change it and return it, so it belongs to one thread. A null means "not
 * stated".
 *
 * @param <P> its own class
 */
public abstract class Part<P extends Part<P>> {
    final Map<String, Object> fields = new LinkedHashMap<>();
    private final Map<String, Object> attributes = new LinkedHashMap<>();

    /** From keys and values in turn. */
    Part(Object... pairs) {
        for (int at = 0; at < pairs.length; at += 2) {
            fields.put((String) pairs[at], pairs[at + 1]);
        }
    }

    /** Sets any attribute of its Atlas type, to text, a number, a boolean, a time, or a list or map of those. */
    public final P attribute(String name, Object value) {
        attributes.put(name, value);
        return set("attributes", attributes);
    }

    /** What it is, for people. */
    public final P description(String description) {
        return set("description", description);
    }

    /** Who answers for it. */
    public P owner(String owner) {
        return set("owner", owner);
    }

    /** Parts that were given the same are equal. */
    @Override
    public final boolean equals(Object other) {
        return other instanceof Part && fields.equals(((Part<?>) other).fields);
    }

    @Override
    public final int hashCode() {
        return fields.hashCode();
    }

    /** Adds a tag, whose type must exist. To an entity that exists, it is added over REST, which needs a login. */
    public final P classification(String name) {
        return add("classifications", name);
    }

    @SuppressWarnings("unchecked")
    final P set(String key, Object value) {
        fields.put(key, value);
        return (P) this;
    }

    @SuppressWarnings("unchecked")
    final P add(String key, Object... items) {
        List<Object> list = (List<Object>) fields.computeIfAbsent(key, absent -> new ArrayList<>());
        list.addAll(Arrays.asList(items));
        return (P) this;
    }
}
