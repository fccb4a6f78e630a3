/* Finds this rank's ports, and which rail each is on. */
#ifndef RUNTIME_TRANSPORT_VERBS_SETUP_SURVEY_H
#define RUNTIME_TRANSPORT_VERBS_SETUP_SURVEY_H

#include "runtime/membership/rails.h"
#include "runtime/transport/verbs/verbs.h"

struct survey {
    struct site site;
    bool planned;
    int slots;
    struct rdma_port *ports; /* by rail if planned, else in PCI order */
    struct error trouble;    /* what is wrong with the first port that would not open */
};

/* Opens the ports that the location plans or, if it plans no rails, all that work. */
enum transport_outcome survey_open(struct survey *survey, const struct location *location,
                                   struct error *cause);

/* Describes the ports as IP interfaces, so that rails are found by the same rules as for TCP.
 * Entry i is the i-th open port. With `preferred_only`, those that seem to lead elsewhere, as to
 * storage, are not chosen. */
int survey_describe(const struct survey *survey, bool preferred_only, struct netif_list *list);

/* These move ports into `verbs`. `mine` is this rank's description, and `host` that of its host's
 * first rank, with the rails found. */
void survey_follow_plan(struct survey *survey, struct verbs *verbs);
void survey_take_rails(struct survey *survey, const struct netif_list *mine,
                       const struct netif_record *host, struct verbs *verbs);

/* Closes the ports that are left. */
void survey_close(struct survey *survey);

#endif
