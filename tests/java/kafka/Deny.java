import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;

/** Takes BROKERS, a kind of resource, its name, an operation, and true or false; denies that, or allows it again. */
final class Deny {
    private Deny() {}

    public static void main(String[] arguments) throws ExecutionException, InterruptedException {
        ResourcePattern resource = new ResourcePattern(ResourceType.valueOf(arguments[1]), arguments[2], PatternType.LITERAL);
        AclBinding allow = new AclBinding(resource, entry(AclOperation.ALL, AclPermissionType.ALLOW));
        AclBinding deny = new AclBinding(resource, entry(AclOperation.valueOf(arguments[3]), AclPermissionType.DENY));
        try (Admin admin = Admin.create(Map.of("bootstrap.servers", arguments[0]))) {
            if (Boolean.parseBoolean(arguments[4])) {
                admin.createAcls(List.of(allow, deny)).all().get();
                // The broker hears of them from the controller a moment later.
                while (admin.describeAcls(deny.toFilter()).values().get().isEmpty()) {
                    Thread.sleep(10);
                }
            } else {
                admin.deleteAcls(List.of(deny.toFilter())).all().get();
            }
        }
    }

    private static AccessControlEntry entry(AclOperation operation, AclPermissionType permission) {
        return new AccessControlEntry("User:*", "*", operation, permission);
    }
}
