#include "runtime/coll/select/selection.h"

#include <stdio.h>
#include <strings.h>

#include "runtime/coll/algorithms/algorithm.h"
#include "runtime/coll/algorithms/compose/compose.h"
#include "runtime/coll/select/cost.h"
#include "runtime/coll/select/tuning.h"
#include "topo/base/array.h"

#define TCP_COPIES 3 /* into the kernel, out of it, and about one for the protocol */
#define UNKNOWN_TCP_MBIT 10000
#define UNKNOWN_RDMA_MBIT 100000

/* Reducers are used only where they gain more than the model may be wrong by. */
#define REDUCERS_MARGIN 1.03

void selection_complete(struct selection *selection, enum network_kind network, double rail_mbit)
{
    bool rdma = network == NETWORK_RDMA;
    if (!(rail_mbit > 0))
        rail_mbit = rdma ? UNKNOWN_RDMA_MBIT : UNKNOWN_TCP_MBIT;
    selection->default_node = (struct level_cost){0.5e-6, 1 / 10e9};
    selection->default_rail = (struct level_cost){rdma ? 3e-6 : 20e-6, 8 / (rail_mbit * 1e6)};
    if (selection->node.alpha == 0)
        selection->node = selection->default_node;
    if (selection->rail.alpha == 0)
        selection->rail = selection->default_rail;
    /* Over TCP the CPU does most of a message's work itself. */
    selection->rail_gap = rdma ? COST_GAP_SHARE : 2 * COST_GAP_SHARE;
    selection->rail_cpu = rdma ? 0 : TCP_COPIES * selection->default_node.beta;
}

static int refuse_algorithm(const char *name, struct error *error)
{
    char names[sizeof error->text] = "auto";
    for (size_t i = 0; i < algorithm_count; i++) {
        size_t used = strlen(names);
        if (i == 0 || strcmp(algorithms[i].name, algorithms[i - 1].name) != 0)
            snprintf(names + used, sizeof names - used, ", %s", algorithms[i].name);
    }
    return error_set(error, "unknown algorithm \"%.40s\"; use one of %s", name, names);
}

int selection_force(struct selection *selection, const char *name, struct error *error)
{
    const char *found = !*name || strcasecmp(name, "auto") == 0 ? "" : NULL;
    for (size_t i = 0; i < algorithm_count && !found; i++)
        if (strcasecmp(name, algorithms[i].name) == 0)
            found = algorithms[i].name;
    if (!found)
        return refuse_algorithm(name, error);
    memset(selection->forced, 0, sizeof selection->forced);
    memcpy(selection->forced, found, strlen(found));
    return 0;
}

static int parse_switch(const char *text, bool *value, struct error *error)
{
    static const char *const words[] = {"0", "1", "no", "yes", "off", "on", "false", "true", ""};
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return 0;
        }
    return error_set(error, "\"%.40s\" is neither 0 nor 1", text);
}

int selection_read(struct selection *selection, struct error *error)
{
    const char *tuning = getenv("COLL_TOPO_TUNING"), *forced = getenv("COLL_TOPO_ALGORITHM");
    const char *reproducible = getenv("COLL_TOPO_REPRODUCIBLE");
    memset(selection, 0, sizeof *selection);
    if (tuning && *tuning && tuning_read(tuning, selection, error) < 0)
        return error_prefix(error, "COLL_TOPO_TUNING: ");
    if (forced && selection_force(selection, forced, error) < 0)
        return error_prefix(error, "COLL_TOPO_ALGORITHM: ");
    if (reproducible && parse_switch(reproducible, &selection->reproducible, error) < 0)
        return error_prefix(error, "COLL_TOPO_REPRODUCIBLE: ");
    return 0;
}

/* The ranks must agree that no reducer was lost, and keep their input until then. */
static double seconds_with_reducers(const struct selection *selection,
                                    const struct hierarchy *hierarchy, double seconds, double bytes)
{
    double agreement = selection_choose(selection, hierarchy, BARRIER, 1, 1).seconds;
    return REDUCERS_MARGIN * MAX(seconds, bytes * selection->node.beta) + agreement;
}

/* What reducers gain is bytes off the busiest host's link. The model's finer points are no reason.
 */
static bool reducers_relieve_links(const struct algorithm *algorithm,
                                   const struct hierarchy *hierarchy)
{
    double ring = 2.0 * (hierarchy->host_count - 1) / hierarchy->host_count;
    return REDUCERS_MARGIN * algorithm_profile(algorithm, ALLREDUCE, hierarchy).rail.port < ring;
}

struct choice selection_choose(const struct selection *selection, const struct hierarchy *hierarchy,
                               enum collective collective, size_t count, size_t element_size)
{
    struct selection untuned;
    if (selection->untuned >> collective_scheduled_as(collective) & 1) {
        untuned = *selection;
        untuned.node = untuned.default_node;
        untuned.rail = untuned.default_rail;
        selection = &untuned;
    }
    bool exact = selection->reproducible && collective_reduces(collective);
    const struct algorithm *forced =
        selection->forced[0] ? algorithm_find(selection->forced, collective) : NULL;
    if (forced && (!exact || forced->scope == WHEN_REPRODUCIBLE))
        return cost_evaluate(selection, forced, hierarchy, collective, count, element_size);

    /* A host of one rank has nothing to relay. */
    if (collective_scheduled_as(collective) == ALLTOALL && hierarchy->most_ranks == 1)
        return cost_evaluate(selection, algorithm_find("direct", collective), hierarchy, collective,
                             count, element_size);

    unsigned scope = exact                       ? WHEN_REPRODUCIBLE
                     : hierarchy->host_count > 1 ? ACROSS_HOSTS
                                                 : ON_ONE_HOST;
    if (hierarchy->reducer_count > 0 && collective == ALLREDUCE && !exact)
        scope |= WITH_REDUCERS;
    struct choice best = {0};
    for (size_t i = 0; i < algorithm_count; i++) {
        if (!(algorithms[i].scope & scope) || !algorithm_serves(&algorithms[i], collective))
            continue;
        if (algorithms[i].scope == WITH_REDUCERS &&
            !reducers_relieve_links(&algorithms[i], hierarchy))
            continue;
        struct choice choice =
            cost_evaluate(selection, &algorithms[i], hierarchy, collective, count, element_size);
        if (algorithms[i].scope == WITH_REDUCERS)
            choice.seconds = seconds_with_reducers(selection, hierarchy, choice.seconds,
                                                   (double)count * (double)element_size);
        if (!best.algorithm || choice.seconds < best.seconds)
            best = choice;
    }
    return best;
}

bool selection_exchanges_counts(const struct selection *selection,
                                const struct hierarchy *hierarchy)
{
    const struct algorithm *direct = algorithm_find("direct", ALLTOALLV);
    struct choice best = selection_choose(selection, hierarchy, ALLTOALLV, 1, 1);
    if (best.algorithm == direct || hierarchy->host_count == 1 || hierarchy->most_ranks == 1)
        return false;
    /* The counts take as long again as the data. */
    return strcmp(selection->forced, algorithm_name(best.algorithm)) == 0 ||
           2 * best.seconds < cost_evaluate(selection, direct, hierarchy, ALLTOALLV, 1, 1).seconds;
}
