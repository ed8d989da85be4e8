package io.atlashook;

import static io.atlashook.HiveObjects.map;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.api.Database;
import org.apache.hadoop.hive.ql.QueryPlan;
import org.apache.hadoop.hive.ql.exec.Task;
import org.apache.hadoop.hive.ql.hooks.Entity;
import org.apache.hadoop.hive.ql.hooks.HookContext;
import org.apache.hadoop.hive.ql.hooks.ReadEntity;
import org.apache.hadoop.hive.ql.hooks.WriteEntity;
import org.apache.hadoop.hive.ql.metadata.HiveException;
import org.apache.hadoop.hive.ql.metadata.Table;
import org.apache.hadoop.hive.ql.plan.ExportWork;
import org.apache.hadoop.hive.ql.session.SessionState;

/** One statement that has run. Hive gives its tables as they were at planning, so they are read again when it is reported. */
final class HiveStatement {
    /** Other operations are not worth reading. The library decides which of these it reports. */
    private static final Pattern OF_INTEREST =
            Pattern.compile("(CREATE|ALTER|DROP)_?(DATABASE|TABLE|VIEW|MATERIALIZED).*|QUERY|LOAD|IMPORT|EXPORT");

    private static final Pattern DEFINING = Pattern.compile("CREATE.*|ALTER(?!TABLE_EXCHANGE).*|IMPORT");
    private static final Pattern READING = Pattern.compile(
            "QUERY|LOAD|IMPORT|EXPORT|CREATETABLE_AS_SELECT|CREATEVIEW|CREATE_MATERIALIZED_VIEW|ALTERVIEW_AS"
                    + "|ALTERTABLE_EXCHANGEPARTITION");
    private static final Pattern SELECTING = Pattern.compile("CREATETABLE_AS_SELECT|CREATEVIEW|ALTERVIEW_AS");
    private static final Pattern UNLESS_VIEW_EXISTS = Pattern.compile("(?i)\\bVIEW\\s+IF\\s+NOT\\s+EXISTS\\b");
    private static final int MAX_READINGS = 5;

    private static final DefinedTables DEFINED = new DefinedTables();

    private final HiveConf conf;
    private final String operation;
    private final Set<ReadEntity> inputs;
    private final Set<WriteEntity> outputs;
    private final Map<String, Object> report = map();
    /** By name, as the metastore has them now; null for one that is gone. */
    private final Map<String, Table> current = new HashMap<>();

    private final List<Table> defined = new ArrayList<>();
    /** The lineage of the selected columns. It is read only where Hive links no columns by itself. */
    private List<Map<String, Object>> selection = new ArrayList<>();

    private HiveStatement(HookContext context) {
        conf = context.getConf();
        operation = String.valueOf(context.getOperationName());
        inputs = new LinkedHashSet<>(context.getInputs());
        outputs = new LinkedHashSet<>(context.getOutputs());
    }

    /** Null if there is nothing to report. */
    static HiveStatement of(HookContext context) throws IOException {
        HiveStatement statement = new HiveStatement(context);
        QueryPlan plan = context.getQueryPlan();
        if (statement.operation.equals("EXPORT") && statement.outputs.isEmpty()) {
            statement.addSidesOfExport(plan);
        }
        statement.outputs.removeIf(output -> statement.isSkippedByDrop(output.getTable()));
        boolean writes = statement.outputs.stream().anyMatch(output -> !output.isTempURI());
        if (!writes
                || plan.isExplain()
                || !OF_INTEREST.matcher(statement.operation).matches()
                || isBeingExplained()) {
            return null;
        }
        statement.readDetails(context);
        statement.readColumnLineage(context);
        return statement;
    }

    private void readDetails(HookContext context) {
        QueryPlan plan = context.getQueryPlan();
        String user = context.getUserName() != null
                ? context.getUserName()
                : context.getUgi().getShortUserName();
        SessionState session = SessionState.get();
        report.put("operation", operation);
        report.put("text", plan.getQueryStr());
        report.put("id", plan.getQueryId());
        report.put("user", user);
        report.put("started_ms", plan.getQueryStartTime());
        report.put("session", session == null ? null : session.getSessionId());
        report.put("name_services", HiveObjects.nameServices(conf));
    }

    private void readColumnLineage(HookContext context) {
        List<Object> columns = HiveLineage.copy(context.getLinfo());
        report.put("columns", columns);
        if (columns.isEmpty() && SELECTING.matcher(operation).matches()) {
            try {
                selection = HiveLineage.ofSelection(context.getIndex());
            } catch (ReflectiveOperationException | RuntimeException | LinkageError unreadable) {
                HiveReporter.LOG.warn("the lineage of a statement's columns cannot be read", unreadable);
            }
        }
    }

    /** {@code DROP VIEW IF EXISTS} succeeds on a table and leaves it, as does each drop on another kind. */
    private boolean isSkippedByDrop(Table table) {
        if (table == null || !operation.startsWith("DROP") || operation.equals("DROPDATABASE")) {
            return false;
        }
        return table.isView() != operation.equals("DROPVIEW")
                || table.isMaterializedView() != operation.equals("DROP_MATERIALIZED_VIEW");
    }

    /** Hive lists a view as written even if {@code IF NOT EXISTS} has left the name to another definition. */
    private boolean wasNameInUse() {
        String text = String.valueOf(report.get("text"));
        if (!operation.equals("CREATEVIEW") || !UNLESS_VIEW_EXISTS.matcher(text).find()) {
            return false;
        }
        for (WriteEntity output : outputs) {
            Table found = currentTable(output);
            if (found == null) {
                continue;
            }
            boolean isThisView = found.isView() && words(text).contains(words(found.getViewOriginalText()));
            if (!isThisView) {
                return true;
            }
        }
        return false;
    }

    /** Null if the entity is no table, or the table is gone or was not read again. */
    private Table currentTable(Entity entity) {
        Table planned = entity.getTable();
        return planned == null ? null : current.get(planned.getCompleteName());
    }

    /** Hive keeps a view's text without its backticks, and without the marks around a hint. */
    private static String words(String sql) {
        return sql.replaceAll("[^\\p{L}\\p{N}]", "");
    }

    /** Hive 4 lists neither side for the export of an external table. */
    private void addSidesOfExport(QueryPlan plan) throws IOException {
        for (Task<?> task : plan.getRootTasks()) {
            if (task.getWork() instanceof ExportWork) {
                ExportWork export = (ExportWork) task.getWork();
                Path root = new Path(export.getExportRootDir());
                inputs.add(new ReadEntity(export.getTableSpec().tableHandle));
                outputs.add(new WriteEntity(root.getFileSystem(conf).makeQualified(root), false));
            }
        }
    }

    /** For EXPLAIN ANALYZE, Hive runs the statement without writing, and tells a hook nothing of that. */
    private static boolean isBeingExplained() {
        return Arrays.stream(new Throwable().getStackTrace())
                .anyMatch(frame -> frame.getClassName().endsWith(".ExplainSemanticAnalyzer"));
    }

    /**
     * If another session reports a change to one of its tables while they are being read, they are read again: an older
     * state must not follow a newer one. No lock is held meanwhile, so a hung metastore call holds up no other session.
     */
    Void report() throws HiveException, IOException {
        for (int readings = 1; ; readings++) {
            long changesBefore = countChanges();
            forgetCachedTables();
            current.clear();
            defined.clear();
            report.put("inputs", copy(inputs, false));
            report.put("outputs", copy(outputs, DEFINING.matcher(operation).matches()));
            if (wasNameInUse()) {
                return null;
            }
            linkSelection();
            synchronized (DEFINED) {
                if (changesBefore == countChanges() || readings == MAX_READINGS) {
                    emit();
                    return null;
                }
            }
        }
    }

    private void linkSelection() {
        for (WriteEntity output : outputs) {
            Table made = currentTable(output);
            if (made != null && !selection.isEmpty()) {
                report.put("columns", HiveLineage.into(made, selection));
            }
        }
    }

    /** Hive 4 answers a statement's questions as it did at planning. */
    private void forgetCachedTables() {
        try {
            SessionState session = SessionState.get();
            Map<Object, Object> cache = session == null ? null : session.getQueryCache(conf.get("hive.query.id"));
            if (cache != null) {
                cache.clear();
            }
        } catch (NoSuchMethodError inHive3) {
            // It has no such cache.
        }
    }

    private void emit() {
        HiveReporter.SERVER.emit(report);
        boolean isDrop = operation.startsWith("DROP");
        boolean changesDefinition = isDrop || DEFINING.matcher(operation).matches();
        for (WriteEntity output : outputs) {
            Table table = output.getTable();
            if (table == null) {
                continue;
            }
            if (isDrop) {
                DEFINED.remove(table);
            }
            if (changesDefinition) {
                DEFINED.countChange(table);
            }
        }
        // Many an alter, such as that of a partition, sends nothing.
        if (!operation.startsWith("ALTER")) {
            defined.forEach(DEFINED::add);
        }
    }

    /** It grows whenever a change to one of this statement's tables is reported. */
    private long countChanges() {
        return Stream.concat(inputs.stream(), outputs.stream())
                .map(Entity::getTable)
                .filter(Objects::nonNull)
                .mapToLong(DEFINED::changes)
                .sum();
    }

    private List<Object> copy(Collection<? extends Entity> entities, boolean areChanged)
            throws HiveException, IOException {
        List<Object> copies = new ArrayList<>();
        Map<String, String> keysByTable = new HashMap<>();
        for (Entity entity : entities) {
            Map<String, Object> copy = map("key", entity.getName());
            boolean isWritten = entity instanceof WriteEntity;
            if (isWritten) {
                copy.put("write_type", ((WriteEntity) entity).getWriteType());
            } else {
                copy.put("is_indirect", !((ReadEntity) entity).isDirect());
            }
            switch (entity.getType()) {
                case DATABASE:
                    Database database = entity.getDatabase();
                    if (areChanged && operation.contains("DATABASE")) {
                        database = hive().getDatabase(database.getName());
                    }
                    copy.putAll(HiveObjects.database(database));
                    break;
                case TABLE:
                case PARTITION:
                case DUMMYPARTITION:
                    copy.put("is_partition", entity.getType() != Entity.Type.TABLE);
                    // Thousands of partitions may stand for one table.
                    String earlier = keysByTable.putIfAbsent(entity.getTable().getCompleteName(), entity.getName());
                    if (earlier != null) {
                        copy.put("same_as", earlier);
                    } else {
                        copy.putAll(copy(entity.getTable(), areChanged));
                    }
                    break;
                case DFS_DIR:
                case LOCAL_DIR:
                    boolean isScratch = isWritten && ((WriteEntity) entity).isTempURI();
                    copy.put("path", isScratch ? null : uri(entity));
                    break;
                default:
                    break;
            }
            copies.add(copy);
        }
        return copies;
    }

    private Map<String, Object> copy(Table planned, boolean isChanged) throws HiveException {
        boolean isInMetastore = !planned.isTemporary() && !planned.getDbName().equals("_dummy_database");
        boolean needsReading =
                isChanged || (isInMetastore && READING.matcher(operation).matches());
        // What a drop or an alter started from is only known from the plan.
        if (!needsReading) {
            return HiveObjects.table(planned.getTTable(), planned.getCols());
        }
        Table found;
        try {
            found = readAgain(planned);
        } catch (HiveException unreadable) {
            if (isChanged) {
                throw unreadable;
            }
            HiveReporter.LOG.warn(
                    "{} cannot be read again, so it is only named", planned.getCompleteName(), unreadable);
            Map<String, Object> named = HiveObjects.table(planned.getTTable(), planned.getCols());
            named.put("is_known", true);
            return named;
        }
        boolean isReplaced = found != null
                && !isChanged
                && found.getTTable().getCreateTime() != planned.getTTable().getCreateTime();
        boolean isGone = found == null || isReplaced;
        Table table = isGone ? planned : found;
        Map<String, Object> copy = HiveObjects.table(table.getTTable(), table.getCols());
        // If it has changed since the plan, the statement that did so reports that, with any rename of a column.
        boolean isKnown = !isChanged && (DEFINED.contains(planned) || DEFINED.contains(table));
        if (isGone) {
            DEFINED.remove(planned);
        } else if (!isKnown) {
            defined.add(table);
        }
        copy.put("is_gone", isGone);
        copy.put("is_known", isKnown);
        return copy;
    }

    /** Asks the metastore once for each table. Null if the table is gone. */
    private Table readAgain(Table planned) throws HiveException {
        String name = planned.getCompleteName();
        if (!current.containsKey(name)) {
            current.put(name, hive().getTable(planned.getDbName(), planned.getTableName(), false));
        }
        return current.get(name);
    }

    /** Hive 3 gives a folder as the statement has it. */
    private String uri(Entity folder) throws IOException {
        Path path = folder.getD();
        boolean isOnDefault =
                folder.getType() == Entity.Type.DFS_DIR && path.toUri().getScheme() == null;
        if (isOnDefault) {
            path = path.getFileSystem(conf).makeQualified(path);
        }
        return path.toString();
    }

    private org.apache.hadoop.hive.ql.metadata.Hive hive() throws HiveException {
        return org.apache.hadoop.hive.ql.metadata.Hive.get(conf);
    }
}
