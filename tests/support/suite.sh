# shellcheck shell=bash
# What a suite script may use. tests/run sets CT_SOURCE, CT_BUILD, CT_PREFIX, CT_TALLY and CT_PART.
set -euo pipefail

# shellcheck source=examples/lib/setup.sh
. "$CT_SOURCE/examples/lib/setup.sh"

# tally PASSED FAILED SKIPPED
tally() { echo "$1 $2 $3" >>"$CT_TALLY"; }

# runs quick|heavy: whether this run includes that part of a split suite.
runs() { [[ ${CT_PART:-$1} == "$1" ]]; }

# skip_suite REASON
skip_suite() {
    echo "skipped: $1"
    tally 0 0 1
    exit 0
}

# run_step NAME COMMAND...: one test, which passes if the command does.
run_step() {
    local name=$1
    shift
    if "$@"; then
        echo "ok: $name"
        tally 1 0 0
    else
        echo "FAILED: $name"
        tally 0 1 0
    fi
}

# run_check PROGRAM...: runs Check programs and counts their tests.
run_check() {
    local program log status passed failed
    log=$(mktemp)
    for program; do
        status=0
        : >"$log"
        CK_TAP_LOG_FILE_NAME=$log timeout 600 "$program" || status=$?
        passed=$(grep -c '^ok' "$log" || true)
        failed=$(grep -c '^not ok' "$log" || true)
        if ((status != 0 && failed == 0)); then failed=1; fi
        tally "$passed" "$failed" 0
    done
    rm -f "$log"
}

# run_pytest ARGUMENT...: tests/conftest.py does the counting. CT_PYTHON picks the interpreter.
run_pytest() {
    runs quick || set -- -m heavy "$@"
    runs heavy || set -- -m "not heavy" "$@"
    PYTHONDONTWRITEBYTECODE=1 "${CT_PYTHON:-/usr/bin/python3}" -m pytest -q -rs \
        -p no:cacheprovider --rootdir "$CT_SOURCE/tests" "$@"
}

# python_env NAME REQUIREMENT...: makes a cached virtual environment and prints its path.
python_env() {
    local env=$CT_CACHE/$1
    shift
    if [[ $(cat "$env/requirements" 2>/dev/null) != "$*" ]]; then
        echo "Installing from PyPI into $env: $*" >&2
        /usr/bin/python3 -m venv "$env" >&2 && "$env/bin/pip" install -q "$@" >&2 || return
        echo "$*" >"$env/requirements"
    fi
    echo "$env"
}

# sanitized_build NAME SANITIZERS TARGET...: builds make targets in $CT_BUILD-NAME.
sanitized_build() {
    local folder=$CT_BUILD-$1 flags="-O1 -g -fsanitize=$2 -fno-sanitize-recover=all"
    shift 2
    configure_in "$folder" CFLAGS="$flags -fno-omit-frame-pointer"
    quietly make -C "$folder" -j"$(nproc)" "$@"
}
