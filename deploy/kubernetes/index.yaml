# Indexes a catalog as an Indexed Job. The last shard to finish merges all the shards.
#
# Build and push the Dockerfile's image, and put its name under `image` below. The volume claim
# `quadrat` needs ReadWriteMany storage, and must hold config.json, the catalog and any custom rules.
# Then run: kubectl create -f index.yaml. The index is written to <job name>/index.trig on the claim.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: quadrat-
spec:
  completionMode: Indexed
  completions: 4 # must equal SHARDS below
  parallelism: 4
  backoffLimitPerIndex: 3
  podFailurePolicy:
    rules:
      # Status 2 means invalid arguments, config or rules, so no retry can succeed.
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
              # The first shard to start sets the start time for all shards.
              date -u +%Y-%m-%dT%H:%M:%SZ >"$JOB/now-$JOB_COMPLETION_INDEX"
              ln "$JOB/now-$JOB_COMPLETION_INDEX" "$JOB/now" 2>/dev/null || true
              rm "$JOB/now-$JOB_COMPLETION_INDEX"
              read -r now <"$JOB/now"
              [ -e "$JOB/shard-$JOB_COMPLETION_INDEX.summary.json" ] ||
                quadrat run -c config.json --now "$now" --shard "$JOB_COMPLETION_INDEX/$SHARDS" \
                  --resume -o "$JOB/shard-$JOB_COMPLETION_INDEX.trig"
              set -- "$JOB"/shard-*.summary.json
              # If two shards finish together, one fails to lock the output, and finds the merged
              # index when it is retried.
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
