#!/bin/sh
#SBATCH --job-name=quadrat-shard
#SBATCH --cpus-per-task=1
#SBATCH --mem=2G
#SBATCH --time=4:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
# Indexes one shard. submit.sh submits this job. A requeued task sends only the requests that have
# no recorded response.
set -u

shards=$1 folder=$2
shift 2
"$QUADRAT" run --shard "$SLURM_ARRAY_TASK_ID/$shards" --resume \
    -o "$folder/shard-$SLURM_ARRAY_TASK_ID.trig" "$@"
status=$?
# Slurm itself requeues a task whose node failed or was preempted, but not one that was killed.
if [ "$status" -gt 128 ] && [ "${SLURM_RESTART_COUNT:-0}" -lt 3 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
