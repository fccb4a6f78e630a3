# shellcheck shell=bash
# A Debian release in a folder, for what the system's own lacks. It takes root, or sudo.

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# debian_create RELEASE ROOT: does nothing if ROOT is there and whole.
debian_create() {
    [[ -e $2/complete ]] && return
    echo "Installing Debian $1 into $2" >&2
    as_root rm -rf --one-file-system "$2"
    quietly as_root unshare --mount debootstrap --variant=minbase "$1" "$2" || return
    echo force-unsafe-io | as_root tee "$2/etc/dpkg/dpkg.cfg.d/unsafe-io" >/dev/null
    as_root touch "$2/complete"
}

# Runs as the first process of new namespaces, so what the command mounts or starts ends with it.
debian_enter() {
    local root=$1
    set -e
    mount --bind "$root" "$root"
    mkdir -p "$root/host" "$root/usr/local/share/ca-certificates"
    for ((shared = 2; ; shared += 2)); do
        [[ ${!shared} != -- ]] || break
        mkdir -p "$root${*:shared+1:1}"
        mount --bind "${!shared}" "$root${*:shared+1:1}"
    done
    # The network is this machine's, so its names and the certificates that it trusts go along.
    cp /etc/hosts /etc/resolv.conf "$root/etc"
    cp -r /usr/local/share/ca-certificates/. "$root/usr/local/share/ca-certificates"
    mount -t proc proc "$root/proc"
    mount --rbind /sys "$root/sys"
    mount --rbind /dev "$root/dev"
    # A chroot could make no user namespaces.
    cd "$root"
    pivot_root . host
    umount -l /host
    env -i HOME=/root PATH=/usr/sbin:/usr/bin SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt \
        "${@:shared+1}"
}

# debian_run ROOT [FOLDER MOUNT-POINT]... -- [NAME=VALUE]... COMMAND...
debian_run() {
    as_root unshare --mount --pid --fork --kill-child --mount-proc \
        bash -c "$(declare -f debian_enter); debian_enter \"\$@\"" - "$@"
}

# in_release RELEASE build|test: runs tests/support/in-release in that release's cached root.
in_release() {
    local root=$CT_CACHE/debian-$1 status=0
    debian_create "$1" "$root" || return
    debian_run "$root" "$CT_SOURCE" /source -- /source/tests/support/in-release "$2" ||
        status=$?
    [[ $2 != test ]] || cat "$root/tally" >>"$CT_TALLY"
    return "$status"
}
