/* Finds this rank's ports, and which rail each is on. */
#ifndef RUNTIME_VERBS_SETUP_SURVEY_H
#define RUNTIME_VERBS_SETUP_SURVEY_H

#include "runtime/verbs/rails.h"

struct survey {
    bool planned;
    struct rdma_port ports[MAX_NETIFS]; /* by rail if planned, else in PCI order */
    struct error trouble;               /* what is wrong with the first port that would not open */
};

/* Opens the ports that the seat plans or, if it plans no rails, all that work. */
enum verbs_outcome survey_open(struct survey *survey, const struct seat *seat, struct error *cause);

/* Describes the ports as IP interfaces, so that rails are found by the same rules as for TCP.
 * Entry i is the i-th open port. */
void survey_describe(const struct survey *survey, struct netif_list *list);

/* These move ports into `verbs`. `all` has each rank's description. */
void survey_follow_plan(struct survey *survey, struct verbs *verbs);
int survey_match(struct survey *survey, const struct roster *roster, const struct netif_list *all,
                 struct verbs *verbs, struct error *error);

/* Closes the ports that are left. */
void survey_close(struct survey *survey);

#endif
