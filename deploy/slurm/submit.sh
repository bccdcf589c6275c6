#!/bin/sh
# Indexes a catalog as a Slurm job array, with a merge that starts when every shard has succeeded.
#
#   submit.sh SHARDS FOLDER [FLAGS OF `quadrat run`]
#
# FOLDER has to be new and on a shared file system; the index becomes FOLDER/index.trig.
# Set the partition, the account and similar options with sbatch's variables, such as SBATCH_PARTITION.
set -eu

[ $# -ge 2 ] || { echo "usage: submit.sh SHARDS FOLDER [FLAGS OF \`quadrat run\`]" >&2 && exit 2; }
shards=$1
# The folder must be new, because a task would resume from an earlier run's recorded responses.
mkdir "$2"
folder=$(cd "$2" && pwd)
shift 2
here=$(dirname "$0")
QUADRAT=$(command -v "${QUADRAT:-quadrat}")
export QUADRAT

array=$(sbatch --parsable --array="0-$((shards - 1))" --output="$folder/shard-%a.log" \
    "$here/shard.sbatch" "$shards" "$folder" --now "$(date -u +%Y-%m-%dT%H:%M:%SZ)" "$@")
merge=$(sbatch --parsable --dependency="afterok:${array%;*}" --output="$folder/merge.log" \
    "$here/merge.sbatch" "$folder")
echo "Shards: job ${array%;*}. Merge: job ${merge%;*}. Index: $folder/index.trig"
