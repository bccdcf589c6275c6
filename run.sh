#!/bin/sh
# Builds quadrat if necessary, and runs it. The default command is `run`, which always gets --report.
#
#   ./run.sh [--docker] [FLAGS OF `quadrat run`]     for example: ./run.sh -c config/default.json
#   ./run.sh [--docker] rules ...                    any other command of quadrat
set -eu

here=$(cd "$(dirname "$0")" && pwd)
have() { command -v "$1" >/dev/null 2>&1; }
fail() {
    printf 'run.sh: %s\n' "$1" >&2
    exit 1
}

# Remove --docker from the arguments, and note whether they include --root.
docker=false
names_root=false
for argument do
    shift
    case $argument in
        --docker) docker=true && continue ;;
        --root | --root=*) names_root=true ;;
    esac
    set -- "$@" "$argument"
done
case ${1:--} in
    --version | -V) ;;
    -*) set -- run --report "$@" ;;
    run) shift && set -- run --report "$@" ;;
esac

have cargo || PATH="$PATH:${CARGO_HOME:-${HOME:-}/.cargo}/bin"
if $docker || ! have cargo; then
    if ! have docker; then
        $docker && fail "Docker is missing: https://docs.docker.com/engine/install/"
        fail "this needs Rust (https://rustup.rs) or Docker, and neither is installed"
    fi
    if docker compose version >/dev/null 2>&1; then
        compose="docker compose"
    elif have docker-compose; then
        compose="docker-compose"
    else
        fail "Docker Compose is missing: https://docs.docker.com/compose/install/"
    fi
    QUADRAT_USER="$(id -u):$(id -g)"
    export QUADRAT_USER
    $compose --file "$here/docker-compose.yml" build quadrat >&2
    exec $compose --file "$here/docker-compose.yml" run --rm quadrat "$@"
fi

have "${CC:-cc}" ||
    fail "a C compiler is missing: install build-essential (Debian, Ubuntu), gcc (Fedora) or Xcode's tools (macOS)"

# Oxigraph stores (--keep-store) need RocksDB. Link to it if it is installed, because compiling it
# would take far too long.
features=
if have pkg-config && pkg-config --atleast-version=9.10 rocksdb; then
    if [ -n "${LIBCLANG_PATH:-}" ] || have clang || ls /usr/lib/llvm-*/lib/libclang*.so* >/dev/null 2>&1; then
        features=rocksdb-pkg-config
        LD_LIBRARY_PATH="$(pkg-config --variable=libdir rocksdb)${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        export LD_LIBRARY_PATH
    else
        echo "run.sh: RocksDB is installed but libclang is not, so --keep-store will not work" >&2
    fi
fi

program="${CARGO_TARGET_DIR:-$here/target}/release/quadrat"
if [ -x "$program" ]; then quiet=--quiet; else
    quiet=
    echo "run.sh: building quadrat, which takes a few minutes the first time" >&2
fi
cargo build --release --locked $quiet --manifest-path "$here/Cargo.toml" --features "$features" ||
    fail "the build failed. If Rust is too old, \`rustup update\` fixes that"

# A run from another directory still uses the checkout's rules, config and output folders.
if [ "$1" = run ] && ! $names_root && [ "$(pwd)" != "$here" ]; then
    set -- "$@" --root "$here"
fi
exec "$program" "$@"
