# One daemon that takes OpenLineage events from a whole cluster, at http://atlas-hook:5000. Make its key first:
#
#   kubectl create secret generic atlas-hook --from-literal=api-key="$(openssl rand -hex 32)"
#
# Give the senders that key as their `apiKey`. Put your own settings in the ConfigMap.
apiVersion: v1
kind: ConfigMap
metadata:
  name: atlas-hook
data:
  atlas-application.properties: |
    atlas.kafka.bootstrap.servers=kafka:9092
---
apiVersion: v1
kind: Service
metadata:
  name: atlas-hook
spec:
  selector: { app: atlas-hook }
  ports: [{ name: http, port: 5000, targetPort: http }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: atlas-hook
spec:
  serviceName: atlas-hook
  # One, since a queue keeps its events in order, and remembers which folder is which table.
  replicas: 1
  selector:
    matchLabels: { app: atlas-hook }
  template:
    metadata:
      labels: { app: atlas-hook }
    spec:
      automountServiceAccountToken: false
      # Or the Service above would give the pod variables that start with ATLAS_HOOK_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - name: settings
          configMap: { name: atlas-hook }
      containers:
        - name: atlas-hook
          # Built from the release's Dockerfile. Put your registry in front.
          image: atlas-hook:0.1.2
          args: [--config, /etc/atlas/conf, daemon, --listen, "0.0.0.0:5000", --timeout, "20", --json-logs]
          env:
            - name: ATLAS_HOOK_OPENLINEAGE_API_KEY
              valueFrom:
                secretKeyRef: { name: atlas-hook, key: api-key }
          ports: [{ name: http, containerPort: 5000 }]
          volumeMounts:
            - { name: spool, mountPath: /spool }
            - { name: settings, mountPath: /etc/atlas/conf, readOnly: true }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          # Not /readyz, which fails in an outage of Kafka. That is when the daemon must go on taking events.
          readinessProbe:
            httpGet: { path: /healthz, port: http }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          resources:
            requests: { cpu: 50m, memory: 128Mi }
  # The spool needs a block device with a local file system, not NFS.
  volumeClaimTemplates:
    - metadata:
        name: spool
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
