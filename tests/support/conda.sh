# shellcheck shell=bash

# Prints the path of a program that installs from conda-forge, or nothing.
conda_tool() { type -P micromamba mamba conda | head -n 1 || true; }

# conda_env NAME SPEC...: makes a cached conda-forge environment and prints its path.
conda_env() {
    local env=$CT_CACHE/$1 tool
    shift
    if [[ $(cat "$env/requirements" 2>/dev/null) != "$*" ]]; then
        tool=$(conda_tool)
        [[ $tool ]] || { echo "Installing $* needs micromamba, mamba or conda" >&2 && return 1; }
        echo "Installing from conda-forge into $env: $*" >&2
        rm -rf "$env"
        quietly "$tool" create -q -y -p "$env" --override-channels -c conda-forge "$@" || return
        echo "$*" >"$env/requirements"
    fi
    echo "$env"
}
