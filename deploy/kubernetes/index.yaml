# Indexes a catalog as an Indexed Job. The shard that ends last merges them all.
#
# Build and push the image of the Dockerfile, and name it below. The claim needs ReadWriteMany
# storage, and holds config.json with the catalog and any rules of your own.
# Then: kubectl create -f index.yaml. The index becomes <the job's name>/index.trig on the claim.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: quadrat-
spec:
  completionMode: Indexed
  completions: 4 # as SHARDS below
  parallelism: 4
  backoffLimitPerIndex: 3
  podFailurePolicy:
    rules:
      # The arguments, the config or the rules are wrong, so no retry can succeed.
      - action: FailJob
        onExitCodes: { operator: In, values: [2] }
      - action: Ignore
        onPodConditions: [{ type: DisruptionTarget }]
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000 }
      containers:
        - name: quadrat
          image: quadrat
          workingDir: /data
          command: [sh, -euc]
          args:
            - |
              mkdir -p "$JOB"
              # The first shard to come sets the time for all.
              date -u +%Y-%m-%dT%H:%M:%SZ >"$JOB/now-$JOB_COMPLETION_INDEX"
              ln "$JOB/now-$JOB_COMPLETION_INDEX" "$JOB/now" 2>/dev/null || true
              rm "$JOB/now-$JOB_COMPLETION_INDEX"
              read -r now <"$JOB/now"
              [ -e "$JOB/shard-$JOB_COMPLETION_INDEX.summary.json" ] ||
                quadrat run -c config.json --now "$now" --shard "$JOB_COMPLETION_INDEX/$SHARDS" \
                  --resume -o "$JOB/shard-$JOB_COMPLETION_INDEX.trig"
              set -- "$JOB"/shard-*.summary.json
              # Of two that end together, one is refused the lock, and finds the index on its retry.
              [ "$#" -lt "$SHARDS" ] || [ -e "$JOB/index.report/index.html" ] ||
                quadrat merge "$JOB"/shard-*.trig -o "$JOB/index.trig" --report
          env:
            - { name: SHARDS, value: "4" }
            - name: JOB
              valueFrom:
                fieldRef: { fieldPath: "metadata.labels['batch.kubernetes.io/job-name']" }
          resources:
            requests: { cpu: "1", memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts: [{ name: data, mountPath: /data }]
      volumes:
        - name: data
          persistentVolumeClaim: { claimName: quadrat }
