# shellcheck shell=bash
# Proves installations of coll-topo, away from the checkout. Needs suite.sh.

SCRATCH=$(mktemp -d)
trap 'chmod -R u+w "$SCRATCH" && rm -rf --one-file-system "$SCRATCH"' EXIT
VERSION=$(coll-topo --version | cut -d ' ' -f 2)
TARBALL=$SCRATCH/coll-topo-$VERSION.tar.gz

make_tarball() {
    quietly make -C "$CT_BUILD" dist && mv "$CT_BUILD/${TARBALL##*/}" "$TARBALL"
}

# unpack NAME: prints the folder of a fresh copy of the tarball.
unpack() {
    mkdir "$SCRATCH/$1" && tar -C "$SCRATCH/$1" -xf "$TARBALL" &&
        echo "$SCRATCH/$1/coll-topo-$VERSION"
}

# Installs the packages in $SCRATCH/deb under $SCRATCH/root.
install_debs() {
    quietly apt-get --simulate --no-install-recommends install "$SCRATCH"/deb/*.deb &&
        mkdir -p "$SCRATCH/root/var/lib/dpkg" &&
        PATH=$PATH:/usr/sbin:/sbin quietly dpkg --root="$SCRATCH/root" --log=/dev/null \
            --force-not-root --force-depends --force-script-chrootless -i "$SCRATCH"/deb/*.deb
}

# Runs in a mount namespace of its own, as its root.
use_installation() {
    local root=$1 prefix=$2 cluster=$3 user=$4 group=$5 become=() hosts
    set -eo pipefail
    cp -r "$CT_SOURCE/examples/." "${cluster%/*}"
    cd "${cluster%/*}"
    mount -t tmpfs tmpfs "$CT_SOURCE"
    [[ ! -d $CT_BUILD ]] || mount -t tmpfs tmpfs "$CT_BUILD"
    [[ $root == / ]] || mount -t overlay -o "lowerdir=$root/usr:/usr" overlay /usr
    ((user == 0)) || become=(unshare --map-user="$user" --map-group="$group")
    export CT_PREFIX=$prefix PKG_CONFIG_PATH=$prefix/lib/pkgconfig

    # shellcheck disable=SC2046 # the flags are words
    cc "$prefix/share/doc/coll-topo/examples/c/allreduce.c" $(pkg-config --cflags --libs colltopo) \
        -o allreduce
    mpicc.openmpi mpi_allreduce.c -o mpi_allreduce
    timeout 60 "$prefix/bin/coll-topo" run -n 2 -- ./allreduce
    local plugin
    plugin=$(sed -n 's/^optional //p' "$prefix/share/coll-topo/coll-topo.conf")
    timeout 120 "${become[@]}" "$cluster" --hosts 4 --rate none --plugin "$plugin" sh -ec '
        srun -N4 --coll-topo ./allreduce
        srun -N4 --coll-topo --label hostname | sort
        srun -N1 -n2 --coll-topo --mpi=pmix env COLL_TOPO_MPI=stats ./mpi_allreduce
        coll-topo check --cluster' 2>&1 | tee output
    hosts=$(sed -n 's/^[0-3]: //p' output | xargs)
    [[ $hosts == "n1 n3 n2 n4" ]]
    grep -q "MPI_Allreduce  *[1-9][0-9]* served" output
}

# prove_installation ROOT PREFIX: runs the C example and an MPI job under srun --coll-topo, with the
# checkout hidden. Unless ROOT is /, its usr is laid over the system's.
prove_installation() {
    local spaces=(--mount)
    ((EUID == 0)) || spaces+=(--map-root-user)
    quietly unshare "${spaces[@]}" bash -c "$(declare -f use_installation); use_installation \"\$@\"" \
        - "$1" "$2" "$(mktemp -d -p "$SCRATCH")/cluster" "$EUID" "$(id -g)"
}
