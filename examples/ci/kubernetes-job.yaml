# Three shards as an Indexed Job. It needs:
# - an image with `sh` and `chaos` on its PATH;
# - a ConfigMap `kafka-settings` that holds server.properties and producer.properties;
# - an empty ReadWriteMany volume claim `chaos-results`.
# Once the Job has ended, `chaos report /results/shard-*` gives the verdict wherever that volume is mounted.
apiVersion: batch/v1
kind: Job
metadata:
  name: chaos
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  # A failed shard is a result: it is not tried again, and the others go on.
  backoffLimitPerIndex: 0
  template:
    spec:
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
      containers:
        - name: chaos
          image: registry.example.com/your-team/chaos:0.1.0
          command: [sh, -c]
          args:
            # Kubernetes counts from 0, and --shard from 1.
            - |
              shard=$((JOB_COMPLETION_INDEX + 1))
              exec chaos run acks-table lagging-followers unreplicated-tail \
                --settings /settings/server.properties --settings /settings/producer.properties \
                --repeat 3 --shard "$shard/3" --out "/results/shard-$shard"
          resources:
            # No CPU limit: throttling makes the brokers' timers late.
            requests: {cpu: "2", memory: 512Mi}
          volumeMounts:
            - {name: settings, mountPath: /settings, readOnly: true}
            - {name: results, mountPath: /results}
      volumes:
        - name: settings
          configMap: {name: kafka-settings}
        - name: results
          persistentVolumeClaim: {claimName: chaos-results}
