package io.atlashook;

import java.io.IOException;
import java.util.Map;
import org.apache.hadoop.hive.ql.HiveDriverRunHook;
import org.apache.hadoop.hive.ql.HiveDriverRunHookContext;
import org.apache.hadoop.hive.ql.hooks.Entity;
import org.apache.hadoop.hive.ql.hooks.ExecuteWithHookContext;
import org.apache.hadoop.hive.ql.hooks.HookContext;

/**
 * For {@code hive.exec.post.hooks}: reports each statement, with its lineage. Hive calls that hook before the commit;
 * named in {@code hive.exec.driver.run.hooks} too, it reports a write to a transactional table only after it.
 */
public final class HiveServerHook implements ExecuteWithHookContext, HiveDriverRunHook {
    private static final ThreadLocal<HiveStatement> UNCOMMITTED = new ThreadLocal<>();

    /** Hive calls this. */
    public HiveServerHook() {}

    @Override
    public void preDriverRun(HiveDriverRunHookContext context) {
        UNCOMMITTED.remove();
    }

    @Override
    public void run(HookContext context) {
        HiveStatement statement = HiveReporter.SERVER.guard(() -> readOrDefer(context));
        report(statement);
    }

    /** Null if there is nothing to report, or if the statement now waits for its commit. */
    private HiveStatement readOrDefer(HookContext context) throws IOException {
        HiveStatement statement = HiveStatement.of(context);
        if (statement == null) {
            return null;
        }
        String driverHooks = context.getConf().get("hive.exec.driver.run.hooks", "");
        boolean isCalledAfterCommit = driverHooks.contains(getClass().getName());
        if (isCalledAfterCommit && context.getOutputs().stream().anyMatch(HiveServerHook::isTransactional)) {
            UNCOMMITTED.set(statement);
            return null;
        }
        return statement;
    }

    @Override
    public void postDriverRun(HiveDriverRunHookContext context) {
        report(UNCOMMITTED.get());
        UNCOMMITTED.remove();
    }

    private static void report(HiveStatement statement) {
        if (statement != null) {
            HiveReporter.SERVER.guard(statement::report);
        }
    }

    /** In Hive 3, a view that is being made has no parameters. */
    private static boolean isTransactional(Entity entity) {
        if (entity.getTable() == null) {
            return false;
        }
        Map<String, String> parameters = entity.getTable().getTTable().getParameters();
        return parameters != null && "true".equalsIgnoreCase(parameters.get("transactional"));
    }
}
