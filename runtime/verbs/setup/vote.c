#include "runtime/verbs/setup/vote.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

void ballot_explain(struct ballot *ballot, const struct error *cause)
{
    snprintf(ballot->cause, sizeof ballot->cause, "%.*s", (int)sizeof ballot->cause - 1,
             cause->text);
}

int vote_gather(const ct_group_config *group, const void *mine, void *all, size_t bytes,
                struct error *error)
{
    if (group->allgather(group->context, mine, all, bytes) != 0)
        return error_set(error, "the all-gather that sets up RDMA failed");
    return 0;
}

static int first_with(const struct ballot *all, int size, enum verbs_outcome outcome)
{
    for (int rank = 0; rank < size; rank++)
        if (all[rank].outcome == outcome)
            return rank;
    return -1;
}

static enum verbs_outcome count(const struct roster *roster, const struct ballot *all,
                                struct error *cause)
{
    int unusable = first_with(all, roster->size, VERBS_UNUSABLE);
    int against = unusable >= 0 ? unusable : first_with(all, roster->size, VERBS_ABSENT);
    if (against < 0)
        return VERBS_READY;
    error_format(cause, "%s: %.*s", roster_describe(roster, against).text, (int)sizeof all->cause,
                 all[against].cause);
    bool anywhere = unusable >= 0 || first_with(all, roster->size, VERBS_READY) >= 0;
    return anywhere ? VERBS_UNUSABLE : VERBS_ABSENT;
}

enum verbs_outcome vote(const struct roster *roster, const ct_group_config *group,
                        const struct ballot *mine, struct ballot *all, struct error *cause)
{
    struct ballot *ballots = all ? all : calloc(roster->size, sizeof *ballots);
    enum verbs_outcome outcome = VERBS_UNUSABLE;
    if (!ballots)
        error_format(cause, "out of memory");
    else if (vote_gather(group, mine, ballots, sizeof *mine, cause) == 0)
        outcome = count(roster, ballots, cause);
    if (!all)
        free(ballots);
    return outcome;
}

static bool says_active(const char *path)
{
    char state[32] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool active = fgets(state, sizeof state, file) && strstr(state, "ACTIVE");
    fclose(file);
    return active;
}

bool fabric_is_present(void)
{
    glob_t found = {0};
    bool present = glob("/sys/class/cxi/cxi*", GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    if (glob("/sys/class/infiniband/*/ports/*/state", GLOB_NOSORT, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc && !present; i++)
            present = says_active(found.gl_pathv[i]);
    globfree(&found);
    return present;
}
