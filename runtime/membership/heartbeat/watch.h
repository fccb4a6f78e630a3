/* Keeps one team's ranks informed along a tree: it spreads failures and departures, compares their
 * calls, and tells a dead rank from a silent one and from a late one. It sends only what has
 * changed, so an idle team costs no traffic. */
#ifndef RUNTIME_MEMBERSHIP_HEARTBEAT_WATCH_H
#define RUNTIME_MEMBERSHIP_HEARTBEAT_WATCH_H

#include "runtime/membership/heartbeat/session.h"

/* In nanoseconds; 0 is never. */
struct time_limits {
    int64_t warning;  /* a rank this late or this long silent is named in a warning */
    int64_t silence;  /* a rank without heartbeats for this long fails the team */
    int64_t deadline; /* a rank this late fails the team */
    int64_t start;    /* how long to wait for ranks to join or to shrink; never 0 */
};

struct watch;

/* These take the monitor's lock. Notices are dropped until the watch exists, so the ranks must
 * agree on that before they use the team. Destroying says goodbye, and accepts NULL. */
struct watch *watch_create(struct heartbeat *heartbeat, struct health *health,
                           const struct time_limits *limits, struct error *error);
void watch_destroy(struct watch *watch);

/* Only says goodbye. */
void watch_leave(struct watch *watch);

/* Whether `rank` has left the team. Ask again and again while waiting for it: the first call may
 * only start to watch it. That waits until some rank has left, as the tree tells all there is to
 * tell while it is whole. */
bool watch_has_left(struct watch *watch, int rank);

struct sessions *watch_sessions(struct watch *watch);

/* Passes a failure on before the program hears of it, since the program may then die at once. */
void watch_spread(struct watch *watch);

void watch_set_deadline(struct watch *watch, int64_t deadline);

/* For the monitor's thread, which has the lock. */
void watch_take_notice(struct heartbeat *heartbeat, struct neighbour *from,
                       const struct notice *notice);
void watches_review(struct heartbeat *heartbeat);
void watches_fail_here(struct heartbeat *heartbeat, const char *what);

#endif
