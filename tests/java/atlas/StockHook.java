import java.util.Arrays;
import org.apache.atlas.hook.AtlasHook;
import org.apache.atlas.model.instance.AtlasEntity;
import org.apache.atlas.model.notification.HookNotification;

/** A hook as Atlas's own are, for 2.1 and 2.4. It reports two tables with a bad message between them. */
public final class StockHook extends AtlasHook implements Runnable {
    /** A shim calls this. */
    public StockHook() {}

    public static void main(String[] arguments) {
        new StockHook().run();
    }

    /** Abstract from Atlas 2.3. */
    public String getMessageSource() {
        return "test_hook";
    }

    @Override
    public void run() {
        notifyEntities(Arrays.asList(table("a.0@test"), table(null), table("a.1@test")), null);
    }

    private static HookNotification table(String name) {
        AtlasEntity table = new AtlasEntity(name == null ? null : "hive_table", "qualifiedName", name);
        table.setAttribute("name", "a");
        return new HookNotification.EntityCreateRequestV2("ann", new AtlasEntity.AtlasEntitiesWithExtInfo(table));
    }
}
