# shellcheck shell=bash
# The Slurm daemons of examples/cluster. They read and write only under $STATE and $LOGS.

slurm_conf() {
    local user auth=none
    user=$(id -un)
    [[ $MUNGE ]] && auth=munge
    cat <<END
ClusterName=example
SlurmctldHost=login
SlurmUser=$user
SlurmdUser=$user
AuthType=auth/$auth
CredType=cred/$auth
StateSaveLocation=$STATE/controller
SlurmctldPidFile=$STATE/slurmctld.pid
SlurmdPidFile=$STATE/%n.pid
SlurmdSpoolDir=$STATE/spool-%n
SlurmctldLogFile=$LOGS/slurmctld.log
SlurmdLogFile=$LOGS/%n.log
PlugStackConfig=$STATE/plugstack.conf
TmpFS=/dev/shm
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,bf_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
GresTypes=gpu
END
    [[ $TOPOLOGY == none ]] || echo "TopologyPlugin=topology/tree"
    echo "NodeName=DEFAULT CPUs=$CPUS RealMemory=8192"
    ((GPUS == 0)) || echo "NodeName=DEFAULT Gres=gpu:$GPUS"
    echo "NodeName=n[1-$HOST_COUNT]"
    echo "PartitionName=main Nodes=ALL Default=YES"
    printf '%s\n' "${EXTRA_CONF[@]}"
}

topology_conf() {
    local i
    for ((i = 0; i < LEAF_COUNT; i++)); do
        echo "SwitchName=leaf$i Nodes=$(seq -s , -f n%g $((i + 1)) "$LEAF_COUNT" "$HOST_COUNT")"
    done
    ((LEAF_COUNT == 1)) || echo "SwitchName=spine Switches=leaf[0-$((LEAF_COUNT - 1))]"
}

slurm_configure() {
    local i
    mkdir "$STATE/controller"
    slurm_conf >"$SLURM_CONF"
    case $TOPOLOGY in
    none) ;;
    '') topology_conf >"$STATE/topology.conf" ;;
    *) cp "$TOPOLOGY" "$STATE/topology.conf" ;;
    esac
    for ((i = 0; i < GPUS; i++)); do
        ln -s /dev/null "$STATE/gpu$i"
        echo "Name=gpu File=$STATE/gpu$i Flags=nvidia_gpu_env"
    done >"$STATE/gres.conf"
    [[ $(slurmd -V) =~ \ 2[23]\. ]] || echo "CgroupPlugin=disabled" >"$STATE/cgroup.conf"
    [[ $PLUGIN == none ]] ||
        echo "optional $PLUGIN ${POLICY:+policy=$POLICY}" >"$STATE/plugstack.conf"
}

# slurm_start_daemon NAME ARGUMENT...
slurm_start_daemon() {
    local drop=()
    ((EUID == 0)) || drop=(setpriv --inh-caps=-all --ambient-caps=-all)
    setsid env --default-signal "${drop[@]}" "$@" -D </dev/null &>>"$LOGS/$1.out" &
}

# Each host needs its own munged: a shared one takes a credential's second reader for a replay.
slurm_start_munge() {
    [[ -f $STATE/munge.key ]] || return 0
    mkdir -p /run/munge
    mount -t tmpfs -o mode=755 tmpfs /run/munge
    munged --force --key-file="$STATE/munge.key" --seed-file=/run/munge/seed \
        --log-file="$LOGS/munged-$(hostname).log"
}

slurm_start_controller() {
    local try
    [[ -z $MUNGE ]] || (umask 077 && head -c 128 /dev/urandom >"$STATE/munge.key")
    slurm_start_munge
    slurm_start_daemon slurmctld
    # A slurmd that finds no controller waits a second before it tries again.
    for ((try = 0; try < 1000; try++)); do
        (: </dev/tcp/login/6817) 2>/dev/null && return
        kill -0 $! 2>/dev/null || break
        sleep 0.02
    done
    slurm_give_up "slurmctld did not start"
}

slurm_await_hosts() {
    local deadline=$((SECONDS + 60))
    until [[ $(sinfo --noheader --format=%t | sort -u) == idle ]]; do
        ((SECONDS < deadline)) || slurm_give_up "some hosts did not come up"
        sleep 0.05
    done
}

slurm_give_up() {
    tail -n 5 "$LOGS"/* >&2
    die "$1"
}
