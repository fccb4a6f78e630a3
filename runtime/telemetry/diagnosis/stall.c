/* A rank that waits in a call waits for the members that have not entered it. Those may be waiting
 * elsewhere, so only a rank that waits for nobody is to blame. If all wait, they do so in one call
 * that cannot end, or for each other. */
#include "runtime/telemetry/diagnosis/stall.h"

#include <inttypes.h>

#include "runtime/telemetry/model/groups.h"
#include "topo/base/array.h"

#define GRACE_SECONDS 3 /* for a record that is due */
#define CULPRITS_NAMED 4

enum condition {
    WORKING,
    WAITING,
    IDLE,
    SILENT,
    GAVE_UP, /* it ended inside a call, as when a watchdog aborts it, and so is no culprit */
};

struct search {
    const struct report *report;
    struct report_groups groups;
    enum condition *conditions; /* by record */
    bool *is_named;
    struct stall *stall;
};

static const struct membership *wait_of(const struct record *record)
{
    for (size_t i = 0; i < record->membership_count; i++)
        if (record->memberships[i].position.inside)
            return &record->memberships[i];
    return NULL;
}

static enum condition condition_from(const struct report *report, const struct record *record)
{
    bool is_overdue = report_age_of(report, record) > record->period + GRACE_SECONDS;
    if (record->activity == ACTIVITY_ENDED)
        return wait_of(record) ? GAVE_UP : IDLE;
    if (record->quiet < STALL_SECONDS)
        return is_overdue && record->quiet + report_age_of(report, record) >= STALL_SECONDS
                   ? SILENT
                   : WORKING;
    return wait_of(record) || record->activity == ACTIVITY_WAITING ? WAITING : IDLE;
}

static enum condition condition_of(const struct search *search, const struct group_member *member)
{
    return search->conditions[member->record - search->report->records];
}

static bool waits_here(const struct search *search, const struct group_member *member)
{
    return member->membership->position.inside && condition_of(search, member) == WAITING;
}

#define FOR_MEMBERS(member, group)                                                                 \
    for (const struct group_member *member = (group)->members;                                     \
         (member) < (group)->members + (group)->count; (member)++)

/* The member that waits in the group's earliest collective, or else in a send or receive. Where
 * kernels are not watched, it is one that has made more calls than another. NULL if none waits. */
static const struct group_member *first_waiter(const struct search *search,
                                               const struct report_group *group)
{
    const struct group_member *first = NULL, *furthest = group->members;
    int64_t fewest = INT64_MAX;
    FOR_MEMBERS (member, group) {
        const struct position *at = &member->membership->position;
        const struct position *best = first ? &first->membership->position : NULL;
        if (waits_here(search, member) &&
            (!best || (at->peer < 0 && (best->peer >= 0 || at->number < best->number))))
            first = member;
        fewest = MIN(fewest, member->membership->entered);
        if (member->membership->entered > furthest->membership->entered)
            furthest = member;
    }
    bool is_ahead = furthest->record->is_untimed && furthest->membership->entered > fewest &&
                    furthest->record->quiet >= STALL_SECONDS;
    return first ? first : is_ahead ? furthest : NULL;
}

static bool is_awaited(const struct group_member *member, const struct group_member *waiter)
{
    const struct position *at = &waiter->membership->position, *own = &member->membership->position;
    if (at->peer < 0)
        return member->membership->entered < at->number;
    return at->peer == member->membership->index &&
           !(own->inside && own->peer == waiter->membership->index &&
             strcmp(own->call, at->call) != 0);
}

static void set_waiter(struct search *search, const struct group_member *waiter)
{
    struct stall *stall = search->stall;
    stall->waiter = waiter->record;
    stall->at = waiter->membership;
    stall->seconds = waiter->record->quiet + report_age_of(search->report, waiter->record);
}

/* A stall has one kind, so the first that is found shuts out the others. */
static void blame(struct search *search, enum stall_kind kind, const struct group_member *culprit,
                  const struct group_member *waiter)
{
    struct stall *stall = search->stall;
    bool *is_named = &search->is_named[culprit->record - search->report->records];
    if (stall->kind == STALL_NONE) {
        stall->kind = kind;
        stall->culprit_at = culprit->membership;
        set_waiter(search, waiter);
    }
    if (stall->kind != kind || *is_named)
        return;
    *is_named = true;
    if (stall->culprit_count < STALL_CULPRITS)
        stall->culprits[stall->culprit_count] = culprit->record;
    stall->culprit_count++;
}

/* ---- The explanations, from the surest on ---- */

static bool is_at_same_call(const struct group_member *member, const struct position *at)
{
    return member->membership->position.peer < 0 &&
           member->membership->position.number == at->number;
}

static void find_other_calls(struct search *search, const struct report_group *group,
                             const struct group_member *waiter)
{
    const struct position *at = &waiter->membership->position;
    const struct group_member *usual = waiter;
    int lead = 0;
    /* Boyer and Moore's vote: it ends on the majority's call, if there is a majority. */
    FOR_MEMBERS (member, group) {
        if (at->peer >= 0 || !is_at_same_call(member, at))
            continue;
        if (lead == 0)
            usual = member;
        lead +=
            strcmp(member->membership->position.call, usual->membership->position.call) ? -1 : 1;
    }
    FOR_MEMBERS (member, group)
        if (at->peer < 0 && is_at_same_call(member, at) &&
            strcmp(member->membership->position.call, usual->membership->position.call) != 0)
            blame(search, STALL_MISMATCH, member, usual);
}

static void blame_if_idle(struct search *search, const struct group_member *member,
                          const struct group_member *waiter)
{
    if (member && is_awaited(member, waiter) && condition_of(search, member) == IDLE)
        blame(search, STALL_ABSENT, member, waiter);
}

static void find_absent(struct search *search, const struct report_group *group,
                        const struct group_member *waiter)
{
    FOR_MEMBERS (member, group) {
        int peer = member->membership->position.peer;
        blame_if_idle(search, member, waiter);
        if (waits_here(search, member) && peer >= 0)
            blame_if_idle(search, report_group_member(group, peer), member);
    }
}

static void find_silent(struct search *search, const struct report_group *group,
                        const struct group_member *waiter)
{
    FOR_MEMBERS (member, group)
        if (condition_of(search, member) == SILENT)
            blame(search, STALL_SILENT, member, waiter);
}

/* A rank's last record may be older than the group. */
static void find_silent_strangers(struct search *search, const struct report_group *group,
                                  const struct group_member *waiter)
{
    for (size_t i = 0; group->count < group->size && i < search->report->count; i++)
        if (search->conditions[i] == SILENT)
            blame(search, STALL_SILENT, &(struct group_member){&search->report->records[i], NULL},
                  waiter);
}

/* A rank shows only one of its sends and receives, and may be held up by another. */
static void find_idle_peers(struct search *search, const struct report_group *group,
                            const struct group_member *waiter)
{
    FOR_MEMBERS (member, group)
        if (waiter->membership->position.peer >= 0 && condition_of(search, member) == IDLE)
            blame(search, STALL_ABSENT, member, waiter);
}

static bool have_all_arrived(const struct report_group *group, const struct group_member *waiter)
{
    FOR_MEMBERS (member, group)
        if (is_awaited(member, waiter))
            return false;
    return true;
}

static bool shares_host(const struct group_member *a, const struct group_member *b)
{
    return strcmp(a->record->host, b->record->host) == 0;
}

/* Data piles up before a GPU that has stopped, and none leaves its host. Upstream it cannot leave
 * either, but there it is ready to. The proxy does not see which of a host's GPUs stopped first. */
static const struct group_member *find_holder(const struct report_group *group)
{
    const struct group_member *holder = NULL;
    FOR_MEMBERS (member, group) {
        bool holds = member->membership->position.unread;
        if (holds)
            FOR_MEMBERS (other, group)
                holds &= !(other->membership->position.unsent && shares_host(other, member));
        if (holds && holder && !shares_host(holder, member))
            return NULL;
        holder = holds ? member : holder;
    }
    return holder;
}

static void find_stuck(struct search *search, const struct report_group *group,
                       const struct group_member *waiter)
{
    if (group->count < group->size || !have_all_arrived(group, waiter) ||
        waiter->membership->position.peer >= 0)
        return;
    int behind = 0;
    FOR_MEMBERS (member, group) {
        /* It may have been torn out of the call, rather than have finished it. */
        if (member->record->activity == ACTIVITY_ENDED)
            return;
        behind +=
            waits_here(search, member) && is_at_same_call(member, &waiter->membership->position);
    }
    const struct group_member *holder = behind > 1 ? find_holder(group) : NULL;
    FOR_MEMBERS (member, group)
        if (holder ? shares_host(member, holder) : member == waiter && behind == 1)
            blame(search, STALL_STUCK, member, waiter);
    search->stall->is_one_of = search->stall->culprit_count > 1;
}

static void find_endless_call(struct search *search, const struct report_group *group,
                              const struct group_member *waiter)
{
    if (search->stall->kind == STALL_NONE && have_all_arrived(group, waiter)) {
        search->stall->kind = STALL_UNKNOWN;
        set_waiter(search, waiter);
    }
}

/* They wait for each other. The odd ones are those that most of a group is waiting for. */
static void find_deadlock(struct search *search, const struct report_group *group,
                          const struct group_member *waiter)
{
    int awaited = 0;
    FOR_MEMBERS (member, group)
        awaited += is_awaited(member, waiter);
    if (search->stall->kind != STALL_NONE || 2 * awaited >= group->count ||
        waiter->membership->position.peer >= 0)
        return;
    FOR_MEMBERS (member, group) {
        const struct membership *other = wait_of(member->record);
        if (other && is_awaited(member, waiter))
            blame(search, STALL_MISMATCH, &(struct group_member){member->record, other}, waiter);
    }
}

static void find_any_wait(struct search *search, const struct report_group *group,
                          const struct group_member *waiter)
{
    (void)group;
    if (search->stall->kind == STALL_NONE) {
        search->stall->kind = STALL_UNKNOWN;
        set_waiter(search, waiter);
    }
}

static void try_on_groups(struct search *search,
                          void (*find)(struct search *, const struct report_group *,
                                       const struct group_member *))
{
    if (search->stall->kind != STALL_NONE)
        return;
    for (size_t i = 0; i < search->groups.count; i++) {
        const struct group_member *waiter = first_waiter(search, &search->groups.items[i]);
        if (waiter)
            find(search, &search->groups.items[i], waiter);
    }
}

static void explain(struct search *search, bool some_work)
{
    try_on_groups(search, find_other_calls);
    try_on_groups(search, find_silent);
    try_on_groups(search, find_absent);
    try_on_groups(search, find_silent_strangers);
    /* The rest goes by elimination, and a rank that works may yet free the others. */
    if (some_work)
        return;
    try_on_groups(search, find_stuck);
    try_on_groups(search, find_idle_peers);
    try_on_groups(search, find_endless_call);
    try_on_groups(search, find_deadlock);
    try_on_groups(search, find_any_wait);
}

int stall_find(struct stall *stall, const struct report *report)
{
    *stall = (struct stall){0};
    struct search search = {report, .stall = stall};
    search.conditions = calloc(report->count + 1, sizeof *search.conditions);
    search.is_named = calloc(report->count + 1, sizeof *search.is_named);
    int result = search.conditions && search.is_named ? 0 : -1;
    bool some_work = false, some_quiet = false;
    for (size_t i = 0; i < report->count && result == 0; i++) {
        search.conditions[i] = condition_from(report, &report->records[i]);
        stall->waiting += search.conditions[i] == WAITING;
        some_work |= search.conditions[i] == WORKING;
        some_quiet |= report->records[i].quiet >= STALL_SECONDS;
    }
    if (some_quiet && (result = report_groups_init(&search.groups, report)) == 0)
        explain(&search, some_work);
    report_groups_release(&search.groups);
    free(search.conditions);
    free(search.is_named);
    return result;
}

/* ---- Words ---- */

const char *stall_kind_name(enum stall_kind kind)
{
    static const char *const names[] = {"none", "absent", "silent", "mismatch", "stuck", "unknown"};
    return names[kind];
}

static void append_call(struct phrase *phrase, const struct membership *own)
{
    const struct position *at = &own->position;
    if (at->peer >= 0)
        phrase_append(phrase, "a %s with member %d", at->call, at->peer);
    else
        phrase_append(phrase, "collective #%" PRId64 " (%s)", at->number, at->call);
    phrase_append(phrase, " of group %016" PRIx64 " (%d ranks)", own->group, own->size);
}

static void append_culprits(struct phrase *phrase, const struct stall *stall)
{
    phrase_append(phrase, "%s", stall->is_one_of ? "one of " : "");
    for (size_t i = 0; i < MIN(stall->culprit_count, CULPRITS_NAMED); i++)
        phrase_append(phrase, "%srank %d (%s)", i ? ", " : "", stall->culprits[i]->rank,
                      stall->culprits[i]->host);
    if (stall->culprit_count > CULPRITS_NAMED)
        phrase_append(phrase, " and %zu more", stall->culprit_count - CULPRITS_NAMED);
}

struct phrase stall_describe(const struct stall *stall)
{
    struct phrase phrase = {""};
    phrase_append(&phrase, "stalled for %.0f s: ", stall->seconds);
    append_culprits(&phrase, stall);
    if (stall->kind == STALL_ABSENT) {
        phrase_append(&phrase, "%s never arrived at ",
                      stall->culprits[0]->activity == ACTIVITY_ENDED ? " ended, and" : "");
    } else if (stall->kind == STALL_SILENT) {
        phrase_append(&phrase, " fell silent (stopped, dead or cut off), and others wait in ");
    } else if (stall->kind == STALL_STUCK) {
        phrase_append(&phrase, " is stuck inside ");
    } else if (stall->kind == STALL_MISMATCH) {
        phrase_append(&phrase, " made a call that differs: ");
        append_call(&phrase, stall->culprit_at);
        phrase_append(&phrase, ", while others wait in ");
    } else {
        phrase_append(&phrase, "the evidence singles out no rank; %zu waiting, some in ",
                      stall->waiting);
    }
    append_call(&phrase, stall->at);
    return phrase;
}
