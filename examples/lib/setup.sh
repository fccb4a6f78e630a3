# shellcheck shell=bash
# Installs packages and builds coll-topo, for examples/demo and tests/run. Needs CT_SOURCE.

BUILD_PACKAGES=(build-essential autoconf automake libtool pkg-config libhwloc-dev libjansson-dev
    libexpat1-dev libyaml-dev libslurm-dev libibverbs-dev libibnetdisc-dev libibmad-dev
    libfabric-dev libopenmpi-dev)
CT_BUILD=${CT_BUILD:-$CT_SOURCE/build/default}
CT_PREFIX=${CT_PREFIX:-$CT_BUILD/install}

# install_packages NAME...: installs the missing Debian packages, and starts no service.
install_packages() {
    local package missing=() sudo=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ! command -v apt-get >/dev/null; then
        echo "No apt-get here. Assuming the equivalents of these are installed: ${missing[*]}" >&2
        return 0
    fi
    echo "Installing Debian packages: ${missing[*]}" >&2
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" apt-get update -qq >&2
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1 RUNLEVEL=1 \
        apt-get -o DPkg::Lock::Timeout=300 install -y -qq --no-install-recommends \
        "${missing[@]}" >/dev/null
    INSTALLED_PACKAGES=yes
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    echo "$output" >&2
    return 1
}

# configure_in FOLDER ARGUMENT...: configures an out-of-tree build, unless that is up to date.
configure_in() {
    local folder=$1
    shift
    [[ -x $CT_SOURCE/configure ]] || quietly autoreconf -i "$CT_SOURCE"
    mkdir -p "$folder"
    if [[ ! -f $folder/Makefile || ${INSTALLED_PACKAGES:-} ||
        $(cat "$folder/arguments" 2>/dev/null) != "$*" ]]; then
        (cd "$folder" && quietly "$CT_SOURCE/configure" "$@")
        echo "$*" >"$folder/arguments"
    fi
}

# Builds in CT_BUILD and installs in CT_PREFIX.
build_project() {
    install_packages "${BUILD_PACKAGES[@]}"
    echo "Building in $CT_BUILD" >&2
    configure_in "$CT_BUILD" --prefix="$CT_PREFIX" --enable-werror
    quietly make -C "$CT_BUILD" -j"$(nproc)" install
}
