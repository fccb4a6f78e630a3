# shellcheck shell=bash
# What run, suite and mutate share.
CT_SOURCE=${CT_SOURCE:-$(cd "$(dirname "${BASH_SOURCE[0]}")/../../.." && pwd)}
CUDA_BUILD=${CUDA_BUILD:-$CT_SOURCE/build/cuda}
PATH=${CUDA_HOME:+$CUDA_HOME/bin:}$PATH:/usr/local/cuda/bin

# cuda_make ARGUMENT...
cuda_make() {
    mkdir -p "$CUDA_BUILD"
    make -s -j"$(nproc)" -C "$CUDA_BUILD" -f "$CT_SOURCE/tests/integration/cuda/offline/build.mk" \
        SOURCE="$CT_SOURCE" "$@"
}

# on_gpus PROGRAM ARGUMENT...: RUNTIME may name another folder with a libcolltopo.so.0.
on_gpus() {
    LD_LIBRARY_PATH=${RUNTIME:-$CUDA_BUILD/lib}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
        "$CUDA_BUILD/$1" "${@:2}"
}

on_standin() {
    LD_LIBRARY_PATH=$CUDA_BUILD/driver${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} on_gpus "$@"
}

has_gpus() {
    [[ $(on_gpus check --count-gpus 2>/dev/null) -gt 0 ]]
}

# count_outcomes LOG: prints how many passed, failed and were skipped.
count_outcomes() {
    awk '/^ok: / { p++ } /^FAILED: / { f++ } /^skipped: / { s++ } END { print p + 0, f + 0, s + 0 }' "$1"
}
