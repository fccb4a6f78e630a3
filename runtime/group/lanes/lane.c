#include "runtime/group/lanes/lane.h"

#include <unistd.h>

#include "runtime/control/thread.h"
#include "runtime/transport/shm/shm.h"
#include "runtime/transport/tcp/tcp.h"
#include "runtime/verbs/verbs.h"
#include "topo/base/clock.h"

/* Between operations the network still needs acknowledgements sent and lost rails replaced. */
#define TENDING_INTERVAL (100 * MILLISECOND)

static struct timespec time_after(int64_t delay)
{
    int64_t then = clock_now() + delay;
    return (struct timespec){then / SECOND, then % SECOND};
}

static void drive_alone(struct lane *lane)
{
    pthread_mutex_lock(&lane->driver);
    lane->port.caller = NULL;
    lane->drive(lane);
    pthread_mutex_unlock(&lane->driver);
}

static void *serve(void *argument)
{
    struct lane *lane = argument;
    pthread_mutex_lock(&lane->lock);
    while (!lane->stopping || lane->summoned) {
        struct timespec until = time_after(lane->port.remote ? TENDING_INTERVAL : 3600 * SECOND);
        if (!lane->summoned)
            pthread_cond_timedwait(&lane->work, &lane->lock, &until);
        bool summoned = lane->summoned;
        lane->summoned = false;
        pthread_mutex_unlock(&lane->lock);
        if (summoned) {
            drive_alone(lane);
        } else if (pthread_mutex_trylock(&lane->driver) == 0) {
            port_tend(&lane->port);
            pthread_mutex_unlock(&lane->driver);
        }
        pthread_mutex_lock(&lane->lock);
    }
    pthread_mutex_unlock(&lane->lock);
    return NULL;
}

static int start_thread(struct lane *lane, struct error *error)
{
    if (!lane->started)
        lane->started = thread_start(&lane->thread, "ct-lane", serve, lane, error) == 0;
    return lane->started ? 0 : -1;
}

static int open_transports(struct lane *lane, enum purpose purpose, struct error *error)
{
    ct_group *group = lane->group;
    struct transport_config config = {.roster = group->roster,
                                      .switchboard = group->switchboard,
                                      .health = &group->health,
                                      .patience = group->settings.limits.silence,
                                      .purpose = purpose};
    lane->port.local = shm_transport_create(group->segment, &config, error);
    if (!lane->port.local)
        return -1;
    if (group->roster->hierarchy->host_count == 1)
        return 0;
    lane->port.remote = group->verbs ? verbs_transport_create(group->verbs, &config, error)
                                     : tcp_transport_create(&config, error);
    return lane->port.remote ? start_thread(lane, error) : -1;
}

int lane_init(struct lane *lane, ct_group *group, enum purpose purpose,
              void (*drive)(struct lane *lane), struct error *error)
{
    *lane =
        (struct lane){.group = group,
                      .drive = drive,
                      .driver = PTHREAD_MUTEX_INITIALIZER,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .port = {.roster = group->roster,
                               .health = &group->health,
                               .monitor = group->monitor,
                               .nudge = purpose == PURPOSE_MESSAGES ? event_create() : -1,
                               .crowded = group->segment->count > sysconf(_SC_NPROCESSORS_ONLN)}};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&lane->work, &monotonic);
    pthread_condattr_destroy(&monotonic);
    return open_transports(lane, purpose, error);
}

void lane_enqueue(struct lane *lane, ct_request *request)
{
    request->next = NULL;
    pthread_mutex_lock(&lane->lock);
    lane->pending++;
    if (lane->first)
        lane->last->next = request;
    else
        lane->first = request;
    lane->last = request;
    pthread_mutex_unlock(&lane->lock);
}

ct_request *lane_dequeue(struct lane *lane)
{
    if (!lane->first)
        return NULL;
    pthread_mutex_lock(&lane->lock);
    ct_request *request = lane->first;
    lane->first = request->next;
    pthread_mutex_unlock(&lane->lock);
    return request;
}

void lane_finish(struct lane *lane, ct_request *request, ct_status status)
{
    lane->pending--;
    request_complete(request, status);
}

void lane_summon(struct lane *lane)
{
    struct error error;
    pthread_mutex_lock(&lane->lock);
    int result = start_thread(lane, &error);
    lane->summoned = true;
    pthread_mutex_unlock(&lane->lock);
    pthread_cond_signal(&lane->work);
    if (result < 0) {
        health_fail_here(&lane->group->health, "%s", error.text);
        drive_alone(lane);
    }
}

void lane_stop(struct lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    bool started = lane->started;
    lane->stopping = true;
    pthread_cond_signal(&lane->work);
    pthread_mutex_unlock(&lane->lock);
    if (started)
        pthread_join(lane->thread, NULL);
    lane->started = false;
}

bool lane_settle(struct lane *lane, int64_t deadline)
{
    /* The lane's thread may be tending it, or still writing a message that is complete. */
    int64_t give_up = clock_now() + SECOND;
    while (pthread_mutex_trylock(&lane->driver) != 0) {
        if (lane->pending > 0 || clock_now() > give_up)
            return false;
        usleep(1000);
    }
    bool idle = lane->pending == 0;
    lane->port.caller = NULL;
    if (idle)
        port_settle(&lane->port, deadline);
    pthread_mutex_unlock(&lane->driver);
    return idle;
}

void lane_release(struct lane *lane)
{
    lane_stop(lane);
    port_release(&lane->port);
    pthread_cond_destroy(&lane->work);
}
