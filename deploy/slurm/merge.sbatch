#!/bin/sh
#SBATCH --job-name=quadrat-merge
#SBATCH --cpus-per-task=2
#SBATCH --mem=8G
#SBATCH --time=2:00:00
#SBATCH --kill-on-invalid-dep=yes
# Merges the shards in the folder $1, with the whole index in memory. submit.sh submits this job.
exec "$QUADRAT" merge "$1"/shard-*.trig -o "$1/index.trig" --report
