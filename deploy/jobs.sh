#!/bin/sh
# The jobs of a registry, which is a website about a catalog of datasets that updates on a schedule.
# docs/deploy.md shows how to schedule them.
#
#   jobs.sh hourly    check which endpoints are online, and write the site
#   jobs.sh daily     refresh the catalog, index the online endpoints, and write the changes and the site
#   jobs.sh search    send the index to the search server at $QUADRAT_SEARCH_URL
#   jobs.sh forever   repeat all of these jobs, on a machine that has no scheduler
set -eu

quadrat=${QUADRAT:-quadrat}
config=${QUADRAT_CONFIG:?name the config, such as config/public.json}
data=${QUADRAT_DATA:-output/registry}
# A catalog that you maintain. If it is set, no catalog is refreshed.
fixed_catalog=${QUADRAT_CATALOG:-}
catalog=${fixed_catalog:-$data/catalog.ttl}

refresh() {
    [ -n "$fixed_catalog" ] || "$quadrat" catalog refresh -c "$config" -o "$catalog"
}

status() {
    [ -e "$catalog" ] || refresh
    "$quadrat" catalog status -c "$config" "$catalog" -o "$data/status.ttl" \
        --json "$data/site/status.json" --prometheus "$data/site/status.prom"
    cp "$data/status.ttl" "$data/site/"
}

site() {
    set -- "$data/status.ttl"
    [ ! -e "$data/index.trig" ] || set -- "$@" "$data/index.trig"
    "$quadrat" report "$@" -o "$data/site"
}

index() {
    for part in trig summary.json; do
        [ ! -e "$data/index.$part" ] || cp "$data/index.$part" "$data/previous.$part"
    done
    "$quadrat" run -c "$config" --catalog "$data/status.ttl" --skip-offline -o "$data/index.trig"
    if [ -e "$data/previous.trig" ]; then
        "$quadrat" diff "$data/previous.trig" "$data/index.trig" --format markdown >"$data/changes.md"
        mkdir -p "$data/site"
        mv "$data/changes.md" "$data/site/"
    fi
}

search() {
    "$quadrat" river "${QUADRAT_RIVER:-$(dirname "$config")/river.json}" --name registry \
        -c "$config" --map "file:///output/index.trig=$data/index.trig"
}

# every SECONDS JOB: runs JOB now, and then whenever the Unix time is a multiple of SECONDS.
every() {
    while :; do
        sh "$0" "$2" || echo "jobs.sh: the $2 job failed" >&2
        sleep $(($1 - $(date +%s) % $1))
    done
}

case ${1:-} in
    hourly)
        status
        site
        ;;
    daily)
        # If the refresh or the status check fails, continue with the existing catalog or status file.
        refresh || [ -e "$catalog" ]
        sh "$0" hourly || [ -e "$data/status.ttl" ]
        index
        site
        ;;
    search)
        search
        ;;
    forever)
        every 86400 daily &
        sleep 3600
        [ -z "${QUADRAT_SEARCH_URL:-}" ] || every 3600 search &
        every 3600 hourly
        ;;
    *)
        echo "usage: jobs.sh hourly|daily|search|forever" >&2
        exit 2
        ;;
esac
