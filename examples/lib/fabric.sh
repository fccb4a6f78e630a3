# shellcheck shell=bash
# The network of examples/cluster. The switches are bridges on the login host. A link is a veth
# pair: its upper end is PLACE-RAIL, and its lower end is a host's NIC or a leaf's PLACE-RAIL-up.

RAILS=(rail0 rail1)
MANAGEMENT_NET=10.99.0

fabric_is_possible() {
    ip link add trial type bridge && ip link add near type veth peer name far &&
        tc qdisc add dev near root tbf rate 1mbit burst 32kb limit 4mb
}

need_rate() {
    [[ $1 =~ ^(none|[1-9][0-9]*[kmg]?bit)$ ]] ||
        die "a rate looks like 100mbit, or is \"none\"; \"$1\" is neither" 2
}

# shaping DEVICE RATE: prints the tc command.
shaping() {
    if [[ $2 == none ]]; then
        echo "qdisc replace dev $1 root pfifo limit 10000"
    else
        echo "qdisc replace dev $1 root tbf rate $2 burst 32kb limit 4mb"
    fi
}

leaf_names() { seq -f leaf%g 0 $((LEAF_COUNT - 1)); }

# Prints the ip commands that make one rail.
rail_links() {
    local rail=$1 i leaf
    echo "link add $rail-spine mtu 9000 up type bridge"
    for leaf in $(leaf_names); do
        echo "link add $rail-$leaf mtu 9000 up type bridge"
        echo "link add $leaf-$rail mtu 9000 type veth peer name $leaf-$rail-up mtu 9000"
        echo "link set $leaf-$rail master $rail-spine up"
        echo "link set $leaf-$rail-up master $rail-$leaf up"
    done
    for ((i = 1; i <= HOST_COUNT; i++)); do
        echo "link add n$i-$rail mtu 9000 type veth peer name $rail mtu 9000 netns n$i"
        echo "link set n$i-$rail master $rail-leaf$(((i - 1) % LEAF_COUNT)) up"
    done
}

management_links() {
    local i
    echo "link set lo up"
    echo "link add mgmt up type bridge"
    echo "address add $MANAGEMENT_NET.254/24 dev mgmt"
    for ((i = 1; i <= HOST_COUNT; i++)); do
        echo "netns add n$i"
        echo "link add n$i-mgmt type veth peer name mgmt netns n$i"
        echo "link set n$i-mgmt master mgmt up"
    done
}

# Router solicitations would show in the byte counters.
disable_ipv6() {
    [[ -d /proc/sys/net/ipv6 ]] || return 0
    echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6
}

fabric_build() {
    local i rail leaf
    disable_ipv6
    { management_links && rail_links rail0 && rail_links rail1; } | ip -batch -
    for rail in "${RAILS[@]}"; do
        for leaf in $(leaf_names); do
            [[ $UPLINK == none ]] && break
            shaping "$leaf-$rail" "$UPLINK" && shaping "$leaf-$rail-up" "$UPLINK"
        done
        for ((i = 1; i <= HOST_COUNT; i++)); do
            [[ $RATE == none ]] || shaping "n$i-$rail" "$RATE"
        done
    done | tc -batch -
    {
        echo "127.0.0.1 localhost"
        echo "$MANAGEMENT_NET.254 login"
        for ((i = 1; i <= HOST_COUNT; i++)); do echo "$MANAGEMENT_NET.$i n$i"; done
    } >"$STATE/etc-hosts"
    mount --bind "$STATE/etc-hosts" /etc/hosts
}

# fabric_configure_host NUMBER: runs on that host.
fabric_configure_host() {
    local ipv4=/proc/sys/net/ipv4
    disable_ipv6
    # Steady TCP rates, and ARP answers from the rail that was asked only.
    echo reno >$ipv4/tcp_congestion_control
    echo 0 >$ipv4/tcp_slow_start_after_idle
    echo 1 >$ipv4/conf/all/arp_ignore
    echo 2 >$ipv4/conf/all/arp_announce
    ip -batch - <<END
address add $MANAGEMENT_NET.$1/24 dev mgmt
address add 10.100.0.$1/24 dev rail0
address add 10.101.0.$1/24 dev rail1
link set lo up
link set mgmt up
link set rail0 up
link set rail1 up
END
    [[ $RATE == none ]] || { shaping rail0 "$RATE" && shaping rail1 "$RATE"; } | tc -batch -
}

fabric_counters() {
    local host
    for host in "$STATE"/hosts/*; do
        awk -F '[: ]+' -v host="${host##*/}" '{ sub(/^ +/, "") }
            $1 ~ /^(mgmt|rail)/ { print host, $1, $2, $10 }' "/proc/$(<"$host")/net/dev"
    done | sort -V
}

# fabric_change rate|cut|down|mend PLACE RAIL [RATE]
fabric_change() {
    local action=$1 place=${2:-} rail=${3:-} link=${2:-}-${3:-}
    ip link show "$link" &>/dev/null ||
        die "no link \"$place $rail\": name a host or a leaf, and then a rail" 2
    case $action in
    cut) bridge link set dev "$link" state 0 ;;
    down) ip link set "$link" down ;;
    mend) ip link set "$link" down && ip link set "$link" up ;;
    rate)
        need_rate "${4:-}"
        shaping "$link" "$4" | tc -batch -
        if [[ $place == leaf* ]]; then
            shaping "$link-up" "$4" | tc -batch -
        else
            shaping "$rail" "$4" | nsenter --net="/run/netns/$place" tc -batch -
        fi
        ;;
    esac
}
