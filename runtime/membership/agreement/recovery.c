#include "runtime/membership/agreement/recovery.h"

#include "runtime/membership/agreement/connectivity.h"
#include "topo/base/array.h"

int recovery_init(struct recovery *recovery, struct agreement *agreement)
{
    int size = agreement->terms.hierarchy->size;
    *recovery = (struct recovery){agreement, .members = malloc(size * sizeof(bool)), .size = size,
                                  .failed_rank = -1};
    if (!recovery->members)
        return -1;
    memset(recovery->members, true, size * sizeof(bool));
    agreement_enter(agreement);
    return 0;
}

static bool is_failure(const struct recovery *recovery, const struct fact *fact)
{
    return fact->kind == FACT_FAILED && fact->round == (uint16_t)recovery->round;
}

bool recovery_task_is_futile(const struct recovery *recovery)
{
    const struct view *view = &recovery->agreement->view;
    for (size_t i = recovery->settled; i < view->count; i++)
        if (is_failure(recovery, &view->facts[i]) ||
            (fact_evicts(&view->facts[i]) && recovery->members[view->facts[i].rank]))
            return true;
    return recovery->agreement->out_of_memory;
}

void recovery_report(struct recovery *recovery, enum fact_kind kind, int other, uint16_t rails)
{
    agreement_learn(recovery->agreement, (struct fact){kind, recovery->agreement->terms.rank, other,
                                                       rails, (uint16_t)recovery->round});
}

static void remove_member(struct recovery *recovery, int rank)
{
    recovery->size -= recovery->members[rank];
    recovery->members[rank] = false;
}

static void follow_decision(struct recovery *recovery)
{
    const struct agreement *agreement = recovery->agreement;
    recovery->failed_rank = -1;
    for (; recovery->settled < agreement->decided; recovery->settled++) {
        const struct fact *fact = &agreement->view.facts[recovery->settled];
        if (fact_evicts(fact))
            remove_member(recovery, fact->rank);
        else if (is_failure(recovery, fact) &&
                 (recovery->failed_rank < 0 || fact->rank < recovery->failed_rank))
            recovery->failed_rank = fact->rank;
    }
}

/* All ranks have the same facts, so all add the same. */
static void evict_the_unreachable(struct recovery *recovery)
{
    struct agreement *agreement = recovery->agreement;
    const struct hierarchy *hierarchy = agreement->terms.hierarchy;
    const struct fact *facts = agreement->view.facts;
    size_t first = 0;
    while (first < agreement->decided &&
           (fact_evicts(&facts[first]) || facts[first].round != (uint16_t)recovery->round))
        first++;
    if (first == agreement->decided)
        return;
    bool *stays = calloc(hierarchy->host_count, sizeof *stays);
    agreement->out_of_memory |=
        !stays || connectivity_choose(hierarchy, recovery->members, facts + first,
                                      agreement->decided - first, recovery->round, stays) < 0;
    for (int rank = 0; !agreement->out_of_memory && rank < hierarchy->size; rank++) {
        if (!recovery->members[rank] || stays[hierarchy->host_of[rank]])
            continue;
        remove_member(recovery, rank);
        agreement_learn(agreement, (struct fact){.kind = FACT_UNREACHABLE, .rank = rank});
    }
    free(stays);
}

static enum recovery_stage next_stage(struct recovery *recovery)
{
    if (recovery->stage == RECOVERY_CLOSE)
        return RECOVERY_DONE;
    int before = recovery->size;
    follow_decision(recovery);
    enum recovery_stage first =
        recovery->agreement->terms.hierarchy->host_count > 1 ? RECOVERY_PROBE : RECOVERY_BUILD;
    if (recovery->stage == RECOVERY_GATHER || recovery->size < before)
        return first;
    if (recovery->stage == RECOVERY_PROBE) {
        evict_the_unreachable(recovery);
        return RECOVERY_BUILD;
    }
    recovery->committed = recovery->failed_rank < 0;
    return recovery->committed || ++recovery->failures == RECOVERY_ATTEMPTS ? RECOVERY_CLOSE
                                                                            : first;
}

bool recovery_advance(struct recovery *recovery)
{
    struct agreement *agreement = recovery->agreement;
    enum recovery_stage before = recovery->stage;
    bool decided = agreement->round != recovery->round;
    if (decided)
        recovery->stage = next_stage(recovery);
    recovery->round = agreement->round;
    if (agreement_is_evicted(agreement) || agreement->out_of_memory)
        recovery->stage = RECOVERY_DONE;
    if (recovery->stage == RECOVERY_DONE)
        agreement_rest(agreement);
    return decided || recovery->stage != before;
}
