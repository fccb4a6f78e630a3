#include "runtime/group/lanes/collectives.h"

#include "runtime/control/digest.h"
#include "runtime/report/recorder.h"
#include "topo/base/array.h"

static void keep_meter(void *context, const struct link_meter *meter)
{
    struct collective_lane *collectives = context;
    if (ARRAY_RESERVE(&collectives->meters, &collectives->meter_capacity,
                      collectives->meter_count + 1) == 0)
        collectives->meters[collectives->meter_count++] = *meter;
}

/* Only the lane's driver may touch a transport, so it takes the readings. */
static void read_meters(struct collective_lane *collectives)
{
    struct transport *remote = collectives->lane.port.remote;
    pthread_mutex_lock(&collectives->meter_lock);
    collectives->meters_wanted = false;
    collectives->meter_count = 0;
    if (remote && remote->ops->meter)
        remote->ops->meter(remote, keep_meter, collectives);
    pthread_mutex_unlock(&collectives->meter_lock);
}

void group_meter(ct_group *group, void (*visit)(void *context, const struct link_meter *),
                 void *context)
{
    struct collective_lane *collectives = group->collectives;
    collectives->meters_wanted = true;
    if (pthread_mutex_trylock(&collectives->lane.driver) == 0) {
        read_meters(collectives);
        pthread_mutex_unlock(&collectives->lane.driver);
    }
    pthread_mutex_lock(&collectives->meter_lock);
    for (size_t i = 0; i < collectives->meter_count; i++)
        visit(context, &collectives->meters[i]);
    pthread_mutex_unlock(&collectives->meter_lock);
}

static struct signature sign(const ct_group *group, const struct call *call)
{
    struct signature signature = {
        .sequence = atomic_load_explicit(&group->health.entered, memory_order_relaxed) + 1,
        .count = call->collective == ALLTOALLV ? 0 : call->count,
        .root = call->root,
        .collective = call->collective,
        .type = call->type,
        .op = call->op};
    if (call->collective == REDUCE_SCATTERV)
        signature.root = (uint32_t)digest_add(DIGEST_START, call->input_counts,
                                              group->config.size * sizeof *call->input_counts);
    return signature;
}

ct_status group_run_part(ct_group *group, const struct call *whole, const struct call *part,
                         const struct team *team)
{
    struct collective_lane *collectives = group->collectives;
    struct health *health = &group->health;
    if (health_status(health) != CT_OK)
        return health_status(health);
    struct signature signature = sign(group, whole);
    signature.on_device = part != whole;
    if (group->recorder)
        recorder_enter(group->recorder);
    health_enter(health, &signature);
    int result = runner_run(&collectives->runner, part, &signature, team);
    if (result == 0)
        atomic_store_explicit(&health->finished, signature.sequence, memory_order_release);
    if (result < 0 || collectives->meters_wanted)
        read_meters(collectives);
    if (group->recorder)
        recorder_leave(group->recorder, part);
    return result < 0 ? health_status(health) : CT_OK;
}

ct_status group_run(ct_group *group, const struct call *call)
{
    return group_run_part(group, call, call, NULL);
}

ct_status collectives_run(struct collective_lane *collectives, const struct call *call)
{
    struct lane *lane = &collectives->lane;
    pthread_mutex_lock(&lane->driver);
    lane->port.caller = &lane->group->config;
    ct_status status = group_run(lane->group, call);
    pthread_mutex_unlock(&lane->driver);
    return status;
}

static void drive(struct lane *lane)
{
    for (ct_request *request; (request = lane_dequeue(lane));)
        lane_finish(lane, request,
                    request->task ? request->task(request->argument)
                                  : group_run(lane->group, &request->call));
}

struct collective_lane *collectives_create(ct_group *group, struct error *error)
{
    struct collective_lane *collectives = calloc(1, sizeof *collectives);
    if (!collectives) {
        error_format(error, "is out of memory");
        return NULL;
    }
    pthread_mutex_init(&collectives->meter_lock, NULL);
    runner_init(&collectives->runner, group, &collectives->lane.port);
    if (lane_init(&collectives->lane, group, PURPOSE_COLLECTIVES, drive, error) < 0) {
        collectives_destroy(collectives);
        return NULL;
    }
    return collectives;
}

void collectives_destroy(struct collective_lane *collectives)
{
    if (!collectives)
        return;
    lane_release(&collectives->lane);
    runner_release(&collectives->runner);
    free(collectives->meters);
    free(collectives);
}

void group_set_selection(ct_group *group, const struct selection *selection)
{
    pthread_mutex_lock(&group->collectives->lane.driver);
    group->selection = *selection;
    runner_forget_choices(&group->collectives->runner);
    pthread_mutex_unlock(&group->collectives->lane.driver);
}

void group_confine_to_rails(ct_group *group, rail_mask rails)
{
    pthread_mutex_lock(&group->collectives->lane.driver);
    group->collectives->runner.rails = rails;
    pthread_mutex_unlock(&group->collectives->lane.driver);
}

const char *group_algorithm_name(const ct_group *group, const struct call *call)
{
    return runner_algorithm_name(&group->collectives->runner, call);
}

const char *group_transport_name(const ct_group *group)
{
    const struct port *port = &group->collectives->lane.port;
    return (port->remote ? port->remote : port->local)->ops->name;
}
