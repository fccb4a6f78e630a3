#include "runtime/control/watch/monitor.h"

#include <errno.h>
#include <inttypes.h>

#include "runtime/control/connect/descriptor.h"
#include "runtime/control/thread.h"
#include "runtime/control/watch/pulse.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

#define FAN_OUT 16
#define ROUTES 2 /* so that one lost network does not look like a lost host */
#define FAST_TICK (50 * MILLISECOND)

/* Only the tree's edges carry beats. A watch just tells when its peer is gone, and spreads failures
 * where ranks that left have cut the tree. */
enum edge_kind {
    EDGE_TREE,
    EDGE_WATCH,
    EDGE_WATCHER
};

struct neighbour {
    enum edge_kind kind;
    int rank;
    bool left, warned, told;
    int64_t heard;
    struct pulse beat; /* its latest */
    struct pulse_wire wires[ROUTES];
};

struct monitor {
    struct switchboard *switchboard;
    struct health *health;
    const struct roster *roster;
    struct time_limits limits;
    int64_t interval;
    int parent;
    pthread_t thread;
    bool running;
    int wake;

    pthread_mutex_t lock; /* for all below */
    bool stopping;
    struct neighbour *neighbours;
    size_t count, capacity;
    /* Time that this process has been running, so that suspending the whole job harms nobody. */
    int64_t awake, next_beat;
    struct pulse departure; /* the earliest one known; its rank is -1 if none */
    struct {
        uint64_t sequence;
        int64_t since, warn_after;
    } stall;
};

/* A host's ranks hang from its first, and those first ranks form a heap. */
static int parent_of(const struct hierarchy *hierarchy, int rank)
{
    int host = hierarchy->host_of[rank];
    if (hierarchy->local_of[rank] > 0)
        return hierarchy->ranks[hierarchy->hosts[host].first];
    return host == 0 ? -1 : hierarchy->ranks[hierarchy->hosts[(host - 1) / FAN_OUT].first];
}

static struct neighbour *find(struct monitor *monitor, enum edge_kind kind, int rank)
{
    for (size_t i = 0; i < monitor->count; i++)
        if (monitor->neighbours[i].kind == kind && monitor->neighbours[i].rank == rank)
            return &monitor->neighbours[i];
    return NULL;
}

static struct neighbour *add(struct monitor *monitor, enum edge_kind kind, int rank)
{
    struct neighbour *neighbour = find(monitor, kind, rank);
    if (neighbour ||
        ARRAY_RESERVE(&monitor->neighbours, &monitor->capacity, monitor->count + 1) < 0)
        return neighbour;
    neighbour = &monitor->neighbours[monitor->count++];
    *neighbour = (struct neighbour){.kind = kind, .rank = rank, .beat.rank = rank};
    for (int route = 0; route < ROUTES; route++)
        neighbour->wires[route].fd = -1;
    return neighbour;
}

static void attach(struct neighbour *neighbour, int fd)
{
    for (int route = 0; neighbour && route < ROUTES; route++) {
        if (neighbour->wires[route].fd < 0) {
            neighbour->wires[route] = (struct pulse_wire){.fd = fd};
            neighbour->told = false;
            return;
        }
    }
    descriptor_close(&fd);
}

static void tell(struct neighbour *neighbour, const struct pulse *pulse)
{
    for (int route = 0; route < ROUTES; route++)
        pulse_write(&neighbour->wires[route], pulse);
}

static void tell_tree(struct monitor *monitor, const struct pulse *pulse)
{
    for (size_t i = 0; i < monitor->count; i++)
        if (monitor->neighbours[i].kind == EDGE_TREE && !monitor->neighbours[i].left)
            tell(&monitor->neighbours[i], pulse);
}

static void spread_failure(struct monitor *monitor)
{
    const struct health *health = monitor->health;
    if (health_status(health) == CT_OK)
        return;
    struct pulse pulse = {.kind = PULSE_FAILURE,
                          .status = health_status(health),
                          .text_length = strlen(health->reason.text),
                          .rank = health->culprit,
                          .reason = health->reason};
    for (size_t i = 0; i < monitor->count; i++) {
        if (!monitor->neighbours[i].told)
            tell(&monitor->neighbours[i], &pulse);
        monitor->neighbours[i].told = true;
    }
}

static void note_departure(struct monitor *monitor, const struct pulse *pulse)
{
    /* If a failure is why the rank left, that news must go first. */
    spread_failure(monitor);
    if (monitor->departure.rank >= 0 && monitor->departure.sequence <= pulse->sequence)
        return;
    monitor->departure = *pulse;
    tell_tree(monitor, pulse);
}

static void handle(struct monitor *monitor, struct neighbour *from, const struct pulse *pulse)
{
    struct signature mine;
    from->heard = monitor->awake;
    from->warned = false;
    switch (pulse->kind) {
    case PULSE_BEAT:
        from->beat = *pulse;
        monitor->health->doubted_rails |= pulse->doubted_rails;
        if (health_recall(monitor->health, pulse->latest.sequence, &mine) &&
            !signature_equal(&mine, &pulse->latest))
            health_mismatch(monitor->health, &mine, from->rank, &pulse->latest);
        break;
    case PULSE_FAILURE:
        health_fail(monitor->health, pulse->status, pulse->rank, "%s", pulse->reason.text);
        break;
    case PULSE_DEPARTURE:
        note_departure(monitor, pulse);
        break;
    default:
        from->left = true;
    }
}

static void listen_to(struct monitor *monitor, struct neighbour *neighbour)
{
    bool closed = false;
    for (struct pulse_wire *wire = neighbour->wires; wire < neighbour->wires + ROUTES; wire++) {
        enum pulse_result result = PULSE_NONE;
        while (wire->fd >= 0 && (result = pulse_read(wire, monitor->roster->size)) == PULSE_READ)
            handle(monitor, neighbour, &wire->incoming);
        if (result != PULSE_NONE)
            descriptor_close(&wire->fd);
        closed |= result == PULSE_CLOSED;
    }
    if (closed && !neighbour->left && neighbour->kind == EDGE_TREE)
        health_fail(monitor->health, CT_ERROR_PEER, neighbour->rank,
                    "%s is gone; its process exited",
                    roster_describe(monitor->roster, neighbour->rank).text);
    neighbour->left |= closed;
}

static void check_silence(struct monitor *monitor, struct neighbour *neighbour)
{
    const struct roster *roster = monitor->roster;
    int64_t silent = monitor->awake - neighbour->heard;
    bool fatal = monitor->limits.silence && silent >= monitor->limits.silence;
    /* One warning is enough: from the parent or, about the root, from the rank after it. */
    bool warns = neighbour->rank != monitor->parent || roster->rank == roster->hierarchy->ranks[1];
    if (!fatal && (!warns || neighbour->warned || !monitor->limits.warning ||
                   silent < monitor->limits.warning))
        return;
    struct error text;
    error_format(&text, "%s has been silent for %.0f s; it is stopped",
                 roster_describe(roster, neighbour->rank).text, (double)silent / SECOND);
    if (!roster_is_local(roster, neighbour->rank))
        error_format(&text, "%s, or cut off from %s", text.text,
                     roster_host_of(roster, roster->rank)->name);
    if (fatal)
        health_fail(monitor->health, CT_ERROR_PEER, neighbour->rank, "%s", text.text);
    else
        say("warning: %s", text.text);
    neighbour->warned = true;
}

/* On the root, whose subtree is the whole group. */
static void check_lateness(struct monitor *monitor, const struct pulse *all)
{
    if (all->awaited <= all->sequence || all->sequence + 1 != monitor->stall.sequence) {
        monitor->stall.sequence = all->awaited > all->sequence ? all->sequence + 1 : 0;
        monitor->stall.since = monitor->awake;
        monitor->stall.warn_after = monitor->limits.warning;
        return;
    }
    int64_t late = monitor->awake - monitor->stall.since;
    struct error text;
    error_format(&text, "%s is %.0f s late for collective #%" PRIu64,
                 roster_describe(monitor->roster, all->rank).text, (double)late / SECOND,
                 monitor->stall.sequence);
    if (monitor->limits.deadline && late >= monitor->limits.deadline) {
        health_fail(monitor->health, CT_ERROR_DEADLINE, all->rank, "%s, past the deadline",
                    text.text);
    } else if (monitor->stall.warn_after && late >= monitor->stall.warn_after) {
        say("warning: %s; still waiting", text.text);
        monitor->stall.warn_after *= 4;
    }
}

static void beat(struct monitor *monitor)
{
    uint64_t entered = monitor->health->entered;
    struct pulse pulse = {.kind = PULSE_BEAT,
                          .rank = monitor->roster->rank,
                          .sequence = entered,
                          .doubted_rails = monitor->health->doubted_rails,
                          .awaited = monitor->health->finished < entered ? entered : 0};
    if (!health_recall(monitor->health, entered, &pulse.latest))
        pulse.latest.sequence = 0;
    /* What a silent rank last said of its subtree is stale, and would blame the wrong rank. */
    bool current = monitor->departure.rank < 0;
    for (size_t i = 0; i < monitor->count; i++) {
        struct neighbour *neighbour = &monitor->neighbours[i];
        if (neighbour->kind != EDGE_TREE || neighbour->left)
            continue;
        check_silence(monitor, neighbour);
        if (neighbour->rank == monitor->parent)
            continue;
        bool silent = monitor->awake - neighbour->heard > 3 * monitor->interval;
        if (neighbour->beat.sequence < pulse.sequence) {
            pulse.sequence = neighbour->beat.sequence;
            pulse.rank = silent ? neighbour->rank : neighbour->beat.rank;
        }
        pulse.awaited = MAX(pulse.awaited, neighbour->beat.awaited);
    }
    tell_tree(monitor, &pulse);
    if (monitor->parent < 0 && current)
        check_lateness(monitor, &pulse);
}

static void check_departure(struct monitor *monitor)
{
    const struct pulse *departure = &monitor->departure;
    if (departure->rank >= 0 && monitor->health->entered > departure->sequence)
        health_fail(monitor->health, CT_ERROR_PEER, departure->rank,
                    "%s is gone; it left the group after %" PRIu64 " collectives",
                    roster_describe(monitor->roster, departure->rank).text, departure->sequence);
}

static void serve(struct monitor *monitor)
{
    struct connection call;
    while (switchboard_take(monitor->switchboard, PURPOSE_HEARTBEAT, &call))
        attach(call.tag == EDGE_TREE ? find(monitor, EDGE_TREE, call.peer)
                                     : add(monitor, EDGE_WATCHER, call.peer),
               call.fd);
    for (size_t i = 0; i < monitor->count; i++)
        listen_to(monitor, &monitor->neighbours[i]);
    check_departure(monitor);
    if (monitor->awake >= monitor->next_beat && health_status(monitor->health) == CT_OK) {
        beat(monitor);
        monitor->next_beat = monitor->awake + monitor->interval;
    }
    spread_failure(monitor);
}

/* Returns how long to sleep. */
static int64_t arm(struct monitor *monitor, struct poll_set *set)
{
    set->count = 0;
    poll_set_add(set, monitor->wake, POLLIN);
    poll_set_add(set, switchboard_event(monitor->switchboard, PURPOSE_HEARTBEAT), POLLIN);
    for (size_t i = 0; i < monitor->count; i++)
        for (int route = 0; route < ROUTES; route++)
            poll_set_add(set, monitor->neighbours[i].wires[route].fd, POLLIN);
    if (health_status(monitor->health) != CT_OK) {
        spread_failure(monitor);
        return SECOND;
    }
    poll_set_add(set, monitor->health->event, POLLIN);
    return monitor->departure.rank >= 0 ? FAST_TICK : monitor->next_beat - monitor->awake;
}

static void *run(void *argument)
{
    struct monitor *monitor = argument;
    struct poll_set set = {0};
    int64_t before = clock_now();
    pthread_mutex_lock(&monitor->lock);
    for (serve(monitor); !monitor->stopping; serve(monitor)) {
        int64_t timeout = arm(monitor, &set);
        pthread_mutex_unlock(&monitor->lock);
        poll_set_wait(&set, timeout);
        event_clear(monitor->wake);
        pthread_mutex_lock(&monitor->lock);
        int64_t now = clock_now();
        monitor->awake += MIN(now - before, 2 * monitor->interval);
        before = now;
    }
    note_departure(monitor, &(struct pulse){.kind = PULSE_DEPARTURE,
                                            .rank = monitor->roster->rank,
                                            .sequence = monitor->health->finished});
    tell_tree(monitor, &(struct pulse){.kind = PULSE_GOODBYE});
    pthread_mutex_unlock(&monitor->lock);
    free(set.items);
    return NULL;
}

static int join_tree(struct monitor *monitor, struct error *error)
{
    const struct roster *roster = monitor->roster;
    for (int rank = 0; rank < roster->size; rank++)
        if ((rank == monitor->parent || parent_of(roster->hierarchy, rank) == roster->rank) &&
            !add(monitor, EDGE_TREE, rank))
            return error_set(error, "is out of memory");
    if (monitor->parent < 0)
        return 0;
    int wanted = roster_is_local(roster, monitor->parent) ? 1 : ROUTES, made = 0;
    int cause = ENETUNREACH;
    for (int route = ROUTE_MANAGEMENT; route < roster->rail_count && made < wanted; route++) {
        int fd = switchboard_dial(monitor->switchboard, monitor->parent, route, PURPOSE_HEARTBEAT,
                                  EDGE_TREE);
        if (fd < 0 && errno != ENETUNREACH)
            cause = errno;
        attach(fd < 0 ? NULL : find(monitor, EDGE_TREE, monitor->parent), fd);
        made += fd >= 0;
    }
    if (made == 0)
        return error_set(error, "cannot reach %s: %s%s",
                         roster_describe(roster, monitor->parent).text, descriptor_strerror(cause),
                         cause == EMFILE ? "" : " (check " NICS_VARIABLE " and the firewall)");
    return 0;
}

static int64_t choose_interval(const struct time_limits *limits)
{
    int64_t interval = 500 * MILLISECOND;
    const int64_t all[] = {limits->warning, limits->silence, limits->deadline};
    for (size_t i = 0; i < ARRAY_LENGTH(all); i++)
        if (all[i])
            interval = MIN(interval, all[i] / 10);
    return MAX(interval, 10 * MILLISECOND);
}

struct monitor *monitor_create(struct switchboard *switchboard, struct health *health,
                               const struct time_limits *limits, struct error *error)
{
    struct monitor *monitor = malloc(sizeof *monitor);
    if (!monitor) {
        error_format(error, "is out of memory");
        return NULL;
    }
    *monitor =
        (struct monitor){.switchboard = switchboard,
                         .health = health,
                         .roster = health->roster,
                         .limits = *limits,
                         .interval = choose_interval(limits),
                         .parent = parent_of(health->roster->hierarchy, health->roster->rank),
                         .wake = event_create(),
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .departure.rank = -1};
    /* Silence is noticed at a beat, and must be reported by the limit. */
    if (limits->silence)
        monitor->limits.silence = MAX(limits->silence - monitor->interval, 3 * monitor->interval);
    if (monitor->wake < 0 || switchboard_event(switchboard, PURPOSE_HEARTBEAT) < 0)
        error_format(error, "cannot make an event: %s", descriptor_strerror(errno));
    else if (join_tree(monitor, error) == 0)
        monitor->running = thread_start(&monitor->thread, "ct-monitor", run, monitor, error) == 0;
    if (!monitor->running) {
        monitor_destroy(monitor);
        return NULL;
    }
    return monitor;
}

bool monitor_has_left(struct monitor *monitor, int peer)
{
    pthread_mutex_lock(&monitor->lock);
    struct neighbour *neighbour = find(monitor, EDGE_TREE, peer);
    neighbour = neighbour ? neighbour : find(monitor, EDGE_WATCH, peer);
    bool left = neighbour && neighbour->left;
    /* Until some rank leaves, the tree is whole and tells all there is to tell. */
    bool settled = neighbour || monitor->departure.rank < 0 || peer == monitor->roster->rank;
    pthread_mutex_unlock(&monitor->lock);
    if (settled)
        return left;

    int fd = switchboard_dial(monitor->switchboard, peer, ROUTE_ANY, PURPOSE_HEARTBEAT, EDGE_WATCH);
    if (fd < 0)
        return errno == ECONNREFUSED;
    pthread_mutex_lock(&monitor->lock);
    attach(add(monitor, EDGE_WATCH, peer), fd);
    pthread_mutex_unlock(&monitor->lock);
    event_raise(monitor->wake);
    return false;
}

void monitor_spread(struct monitor *monitor)
{
    pthread_mutex_lock(&monitor->lock);
    spread_failure(monitor);
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_leave(struct monitor *monitor)
{
    if (!monitor || !monitor->running)
        return;
    pthread_mutex_lock(&monitor->lock);
    monitor->stopping = true;
    pthread_mutex_unlock(&monitor->lock);
    event_raise(monitor->wake);
    pthread_join(monitor->thread, NULL);
    monitor->running = false;
}

void monitor_destroy(struct monitor *monitor)
{
    if (!monitor)
        return;
    monitor_leave(monitor);
    for (size_t i = 0; i < monitor->count; i++)
        for (int route = 0; route < ROUTES; route++)
            descriptor_close(&monitor->neighbours[i].wires[route].fd);
    descriptor_close(&monitor->wake);
    free(monitor->neighbours);
    free(monitor);
}
