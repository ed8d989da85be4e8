package io.atlashook;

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
        report(HiveReporter.SERVER.guard(() -> {
            HiveStatement statement = HiveStatement.of(context);
            boolean isToldOfCommit = context.getConf()
                    .get("hive.exec.driver.run.hooks", "")
                    .contains(getClass().getName());
            if (statement != null
                    && isToldOfCommit
                    && context.getOutputs().stream().anyMatch(HiveServerHook::isTransactional)) {
                UNCOMMITTED.set(statement);
                return null;
            }
            return statement;
        }));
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
        Map<String, String> parameters =
                entity.getTable() == null ? null : entity.getTable().getTTable().getParameters();
        return parameters != null && "true".equalsIgnoreCase(parameters.get("transactional"));
    }
}
