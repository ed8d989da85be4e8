package io.atlashook;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Optional;

/** What a sync has done, or in a dry run would do. As text, it is its counts. */
public final class SyncReport {
    /** How a sync ended. Later releases may add more. */
    public enum Status {
        /** It has compared all, and read back what it sent. */
        DONE,
        /** It would have deleted too many tables, or the source was empty. It has sent nothing. */
        REFUSED,
        /** Some tables have failed. The others are done. */
        FAILED,
        /** The time ran out, or it was interrupted. The next sync does the rest. */
        TIMED_OUT
    }

    /** Which of the counts a table is in. */
    public enum Change {
        /** See {@link SyncReport#created()}. */
        CREATED,
        /** See {@link SyncReport#changed()}. */
        CHANGED,
        /** See {@link SyncReport#stale()}. */
        STALE,
        /** See {@link SyncReport#deleted()}. */
        DELETED,
        /** See {@link SyncReport#skipped()}. */
        SKIPPED,
        /** See {@link SyncReport#failed()}. */
        FAILED
    }

    /** One table, topic or database that was not as the source has it. As text, it is one line of a plan. */
    public static final class Difference {
        private final String change;
        private final String typeName;
        private final String name;
        private final String line;
        private final List<String> tags;

        /** From the library's fields, in their order. */
        Difference(String[] fields) {
            change = fields[0];
            typeName = fields[1];
            name = fields[2];
            line = fields[3];
            tags = Collections.unmodifiableList(Arrays.asList(fields).subList(4, fields.length));
        }

        /** What became of it. */
        public Change change() {
            return Change.valueOf(change.toUpperCase(Locale.ROOT));
        }

        /** Such as {@code hive_table}. */
        public String typeName() {
            return typeName;
        }

        /** Its qualified name. */
        public String name() {
            return name;
        }

        /** Its tags, if it is stale or deleted. */
        public List<String> tags() {
            return tags;
        }

        @Override
        public String toString() {
            return line;
        }
    }

    private final String status;
    private final String reason;
    private final String summary;
    private final long created;
    private final long changed;
    private final long unchanged;
    private final long stale;
    private final long deleted;
    private final long skipped;
    private final long failed;
    private final List<Difference> differences;

    /** From the library's fields, in their order. */
    SyncReport(String[] head, List<Difference> differences) {
        status = head[0];
        reason = head[1];
        summary = head[2];
        created = Long.parseLong(head[3]);
        changed = Long.parseLong(head[4]);
        unchanged = Long.parseLong(head[5]);
        stale = Long.parseLong(head[6]);
        deleted = Long.parseLong(head[7]);
        skipped = Long.parseLong(head[8]);
        failed = Long.parseLong(head[9]);
        this.differences = Collections.unmodifiableList(differences);
    }

    /** How it ended. */
    public Status status() {
        return status.equals("TimedOut") ? Status.TIMED_OUT : Status.valueOf(status.toUpperCase(Locale.ROOT));
    }

    /** Why, unless it is done. */
    public Optional<String> reason() {
        return reason.isEmpty() ? Optional.empty() : Optional.of(reason);
    }

    /** Tables that the catalog lacked. */
    public long created() {
        return created;
    }

    /** Those that it had otherwise, or only as shells. */
    public long changed() {
        return changed;
    }

    /** Those that it had as the source does. */
    public long unchanged() {
        return unchanged;
    }

    /** Those that the source lacks, and that are still in the catalog. */
    public long stale() {
        return stale;
    }

    /** Those that the source lacks, and that were deleted. */
    public long deleted() {
        return deleted;
    }

    /** Those that changed while the sync ran, and are left to their own events. */
    public long skipped() {
        return skipped;
    }

    /** Those that could not be read, or that Atlas did not take. */
    public long failed() {
        return failed;
    }

    /** One for each table that is not unchanged, and for each such database. */
    public List<Difference> differences() {
        return differences;
    }

    @Override
    public String toString() {
        return summary;
    }
}
