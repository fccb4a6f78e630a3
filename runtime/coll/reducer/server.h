/* A reducer's side: it keeps the teams' attachments, and runs its part of their allreduces. Calls
 * need the progress engine's lock. */
#ifndef RUNTIME_COLL_REDUCER_SERVER_H
#define RUNTIME_COLL_REDUCER_SERVER_H

#include "runtime/coll/executor/executor.h"

/* Each may hold SCRATCH_LIMIT while it runs. */
#define MAX_ATTACHMENTS 1024

/* Fill in the first, and zero the rest. */
struct reducer_server {
    struct executor_pool *executors;
    struct tag_space control;
    struct client *clients;
    int client_count;
};

/* `health` is that of the team of ranks and reducers. Returns -1 without memory. */
int server_open(struct reducer_server *server, struct worker *worker, struct health *health);

/* Until this is true, closing would cost the connections to ranks that live. */
bool server_withdraw(struct reducer_server *server);
void server_close(struct reducer_server *server);

/* Returns whether anything moved. Once the team has failed, nothing does. */
bool server_advance(struct reducer_server *server);

#endif
