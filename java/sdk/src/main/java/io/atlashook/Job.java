package io.atlashook;

/** Any job, with its lineage. It is one process however often it runs. */
public final class Job extends Builder<Job> {
    /** With only what it must have. */
    public Job(String name) {
        super("builder", "job", "name", name);
    }

    /** Adds what it reads. */
    public Job inputs(Builder<?>... inputs) {
        return add("inputs", (Object[]) inputs);
    }

    /** Adds a path that it reads, by its URI. */
    public Job input(String uri) {
        return add("inputs", uri);
    }

    /** Adds a path that it writes, by its URI. */
    public Job output(String uri) {
        return add("outputs", uri);
    }

    /** Adds what it writes. */
    public Job outputs(Builder<?>... outputs) {
        return add("outputs", (Object[]) outputs);
    }

    /** Adds lineage between the columns of Hive and rdbms tables. */
    public Job columns(ColumnLineage... columns) {
        return add("columns", (Object[]) columns);
    }

    /** Adds the lineage of one column. Each is named {@code db.table.column}. */
    public Job column(String output, String... inputs) {
        return columns(new ColumnLineage(output).inputs(inputs));
    }

    /** Another subtype of {@code Process}. */
    public Job typeName(String typeName) {
        return set("type_name", typeName);
    }

    /** Its SQL. Unless it writes a Hive table, that goes after its description. */
    public Job query(String query) {
        return set("query", query);
    }
}
