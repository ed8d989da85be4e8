# A job that only writes, and a sidecar that delivers. Kubernetes 1.29 or later stops the sidecar
# after the job, and it then drains for up to a minute. The volume is a claim, so that what is still
# undelivered waits for the next run; an emptyDir would end with the pod.
apiVersion: batch/v1
kind: Job
metadata:
  name: nightly
spec:
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 70
      # One user for both, so that the sidecar may read the job's queue.
      securityContext: { runAsUser: 1000, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch }
      volumes:
        - name: spool
          persistentVolumeClaim: { claimName: atlas-spool }
      initContainers:
        - name: atlas-hook
          # Built from the release's Dockerfile. Put your registry in front.
          image: atlas-hook:0.1.2
          restartPolicy: Always
          args: [daemon, --metrics, "0.0.0.0:9464", --timeout, "60", --json-logs]
          env:
            - { name: ATLAS_HOOK_SPOOL_DIR, value: /spool }
            - { name: ATLAS_KAFKA_BOOTSTRAP_SERVERS, value: "kafka:9092" }
          volumeMounts: [{ name: spool, mountPath: /spool }]
          ports: [{ name: metrics, containerPort: 9464 }]
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
          # Leave this out in a pod that serves traffic, or a Kafka outage takes the pod out of service.
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
          resources:
            requests: { cpu: 10m, memory: 64Mi }
      containers:
        - name: job
          image: your-job
          env:
            - { name: ATLAS_HOOK_SPOOL_DIR, value: /spool }
            - { name: ATLAS_HOOK_SHIP, value: "false" }
          volumeMounts: [{ name: spool, mountPath: /spool }]
