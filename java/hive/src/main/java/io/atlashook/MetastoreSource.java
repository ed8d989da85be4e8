package io.atlashook;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import org.apache.hadoop.hive.ql.metadata.HiveException;

/** The metastore as a sync's source. */
final class MetastoreSource extends SyncCall {
    private static final String OPERATION = "SYNCTABLE";

    private final Metastore metastore;
    private final List<String> patterns;
    private final ProgressLines progress = new ProgressLines();
    private final Deque<Builder<?>> patternsToGive = new ArrayDeque<>();
    /** Listed only when the sync asks, since it must know when the listing began. */
    private Iterator<String> names;

    MetastoreSource(Metastore metastore, List<String> patterns) {
        this.metastore = metastore;
        this.patterns = patterns;
        for (String pattern : patterns) {
            patternsToGive.add(builder(pattern));
            if (!Metastore.isTable(pattern)) {
                patternsToGive.add(builder(pattern + ".*"));
            }
        }
    }

    @Override
    byte[] nextItem() {
        if (!patternsToGive.isEmpty()) {
            return pattern(patternsToGive.remove());
        }
        if (names == null) {
            names = list();
        }
        while (names.hasNext()) {
            String name = names.next();
            try {
                String report = metastore.read(name, OPERATION);
                if (report != null) {
                    return definition(report);
                }
            } catch (HiveException | RuntimeException | LinkageError cause) {
                return unreadable(builder(name), cause.toString());
            }
        }
        return null;
    }

    @Override
    byte[] itemNow(String typeName, String qualifiedName) {
        try {
            String name = qualifiedName.substring(0, qualifiedName.lastIndexOf('@'));
            String report = metastore.read(name, OPERATION);
            return report == null ? absent() : definition(report);
        } catch (HiveException | RuntimeException | LinkageError cause) {
            return unreadable(cause.toString());
        }
    }

    @Override
    boolean show(String step, long done, long total) {
        progress.show(step, done, total);
        return true;
    }

    private Iterator<String> list() {
        try {
            return metastore.list(patterns).iterator();
        } catch (HiveException cause) {
            throw new AtlasHookException(AtlasHookException.Kind.IO, "cannot list the metastore: " + cause, cause);
        }
    }

    private static Builder<?> builder(String name) {
        return Metastore.isTable(name) ? new Hive.Table(name) : new Hive.Database(name);
    }
}
