package io.atlashook;

import java.time.Instant;
import java.time.temporal.ChronoField;
import java.time.temporal.TemporalAccessor;
import java.util.Arrays;
import java.util.Date;
import java.util.Map;

/** Writes a builder's fields. */
final class Json {
    private static final int MAX_DEPTH = 100;
    private final StringBuilder out = new StringBuilder();

    private Json() {}

    static String of(Object value) {
        Json json = new Json();
        json.write("the event", value, 0);
        return json.out.toString();
    }

    /** The name is only for an error message. */
    private void write(Object name, Object value, int depth) {
        if (depth > MAX_DEPTH) {
            throw invalid(name + " is nested over " + MAX_DEPTH + " deep, or holds itself");
        }
        if (value == null || value instanceof Boolean) {
            out.append(value);
        } else if (value instanceof CharSequence || value instanceof Enum || value instanceof Character) {
            quote(value.toString());
        } else if (value instanceof Number && value.toString().matches("-?[0-9][-+.0-9eE]*")) {
            out.append(value);
        } else if (value instanceof Date) {
            out.append(((Date) value).getTime());
        } else if (value instanceof TemporalAccessor
                && ((TemporalAccessor) value).isSupported(ChronoField.INSTANT_SECONDS)) {
            out.append(Instant.from((TemporalAccessor) value).toEpochMilli());
        } else if (value instanceof Part) {
            write(name, ((Part<?>) value).fields, depth + 1);
        } else if (value instanceof Map) {
            writeObject((Map<?, ?>) value, depth);
        } else if (value instanceof Iterable) {
            writeArray(name, (Iterable<?>) value, depth);
        } else if (value instanceof Object[]) {
            writeArray(name, Arrays.asList((Object[]) value), depth);
        } else {
            throw invalid(name + " is a " + value.getClass().getName() + " that has no JSON form");
        }
    }

    private void writeObject(Map<?, ?> members, int depth) {
        out.append('{');
        members.forEach((key, member) -> {
            quote(String.valueOf(key));
            out.append(':');
            write(key, member, depth + 1);
            out.append(',');
        });
        end('}');
    }

    private void writeArray(Object name, Iterable<?> items, int depth) {
        out.append('[');
        for (Object item : items) {
            write(name, item, depth + 1);
            out.append(',');
        }
        end(']');
    }

    /** Drops the comma after the last item, and closes the bracket. */
    private void end(char bracket) {
        if (out.charAt(out.length() - 1) == ',') {
            out.setLength(out.length() - 1);
        }
        out.append(bracket);
    }

    private void quote(String text) {
        out.append('"');
        for (int at = 0; at < text.length(); at++) {
            char next = text.charAt(at);
            if (next < ' ') {
                out.append(next < 16 ? "\\u000" : "\\u00").append(Integer.toHexString(next));
            } else if (next == '"' || next == '\\') {
                out.append('\\').append(next);
            } else {
                out.append(next);
            }
        }
        out.append('"');
    }

    private static AtlasHookException invalid(String message) {
        return new AtlasHookException(AtlasHookException.Kind.INVALID_EVENT, message, null);
    }
}
