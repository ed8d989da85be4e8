package io.atlashook;

/** Why a hook could not be opened, or an event was refused or is not in Atlas. An outage is never one. */
public final class AtlasHookException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** Later releases may add more. */
    public enum Kind {
        /** A setting, or the file of settings, is wrong. */
        SETTINGS,
        /** The event is over a limit, or would be discarded or misapplied by Atlas. */
        INVALID_EVENT,
        /** The spool's quota or its disk is full. Delivery makes room. */
        SPOOL_FULL,
        /** The spool's disk failed, or the system has no thread to spare. */
        IO,
        /** The hook is closed. */
        CLOSED,
        /** The native library cannot be loaded. */
        NATIVE_LIBRARY,
        /** A bug in the library was caught. */
        INTERNAL,
        /** An event is not in Atlas, and will not get there by itself. */
        MISSING,
        /** Whether an event is in Atlas cannot be found out. */
        CANNOT_CONFIRM;

        /** From a status of the C library. */
        static Kind of(int status) {
            switch (status) {
                case Native.BAD_ARGUMENT:
                case Native.SETTINGS:
                    return SETTINGS;
                case Native.INVALID_EVENT:
                    return INVALID_EVENT;
                case Native.SPOOL_FULL:
                    return SPOOL_FULL;
                case Native.IO:
                    return IO;
                case Native.CLOSED:
                    return CLOSED;
                case Native.MISSING:
                    return MISSING;
                case Native.CANNOT_CONFIRM:
                    return CANNOT_CONFIRM;
                default:
                    return INTERNAL;
            }
        }
    }

    private final Kind kind;

    AtlasHookException(Kind kind, String message, Throwable cause) {
        super(message, cause);
        this.kind = kind;
    }

    /** Its class. */
    public Kind kind() {
        return kind;
    }
}
