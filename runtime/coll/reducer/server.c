#include "runtime/coll/reducer/server.h"

#include <math.h>

#include "runtime/coll/algorithms/compose/compose.h"
#include "runtime/coll/reducer/protocol.h"
#include "runtime/coll/select/pieces.h"

struct client {
    struct client *next;
    int peer, leader; /* the team's first rank, in the world and in the pool's team */
    enum {
        AWAITING_ATTACHMENT,
        AWAITING_PARTICIPANTS,
        AWAITING_REQUEST,
        RUNNING,
        REFUSED,
        ENDED
    } state;
    struct transfer transfer, answer;
    char accepts;
    struct attachment attachment;
    struct participant *participants;

    struct tag_space space;
    int *ranks; /* of the participants, in the pool's team */
    int me;
    struct hierarchy *hierarchy;
    struct reducer reducers[MAX_REDUCERS];
    struct reducer_request request, compiled;
    struct program program;
    struct call call;
    struct executor *executor;
};

static void fail(const struct reducer_server *server, const char *what)
{
    health_fail_here(server->control.health, "%s", what);
}

static void destroy_client(struct reducer_server *server, struct client *client)
{
    tag_space_release(&client->space);
    if (client->executor)
        executor_end(server->executors, client->executor);
    program_release(&client->program);
    hierarchy_destroy(client->hierarchy);
    free(client->ranks);
    free(client->participants);
    free(client);
    server->client_count--;
}

int server_open(struct reducer_server *server, struct worker *worker, struct health *health)
{
    return tag_space_open(&server->control, worker, control_tag(health->members->id), health);
}

bool server_withdraw(struct reducer_server *server)
{
    bool is_free = tag_space_withdraw(&server->control);
    for (struct client *client = server->clients; client; client = client->next)
        is_free &= tag_space_withdraw(&client->space);
    return is_free;
}

void server_close(struct reducer_server *server)
{
    tag_space_release(&server->control);
    for (struct client *client; (client = server->clients); destroy_client(server, client))
        server->clients = client->next;
}

static void await(struct client *client, struct tag_space *space, int state, void *data,
                  size_t bytes)
{
    client->state = state;
    client->transfer = control_transfer(data, bytes);
    tag_space_receive(space, client->leader, &client->transfer);
}

static void await_request(struct client *client)
{
    await(client, &client->space, AWAITING_REQUEST, &client->request,
          request_size(client->attachment.reducer_count));
}

static bool is_introducing(const struct reducer_server *server, int peer)
{
    const struct client *client = server->clients;
    while (client && !(client->peer == peer && client->state < AWAITING_REQUEST))
        client = client->next;
    return client;
}

/* Any rank may come to lead a team. A receive for each would have all their data read early. */
static bool admit_clients(struct reducer_server *server)
{
    bool any = false;
    for (const struct stream *stream = server->control.streams; stream; stream = stream->next) {
        if (!stream->early || is_introducing(server, stream->entry.number))
            continue;
        struct client *client = calloc(1, sizeof *client);
        if (!client) {
            fail(server, "is out of memory");
            return false;
        }
        client->peer = stream->entry.number;
        client->leader = members_rank_of(server->control.health->members, client->peer);
        client->next = server->clients;
        server->clients = client;
        server->client_count++;
        await(client, &server->control, AWAITING_ATTACHMENT, &client->attachment,
              sizeof client->attachment);
        any = true;
    }
    return any;
}

static void take_attachment(struct reducer_server *server, struct client *client)
{
    const struct attachment *attachment = &client->attachment;
    if (attachment->size == 0) {
        for (struct client *other = server->clients; other; other = other->next)
            if (other->state >= AWAITING_REQUEST && other->peer == client->peer &&
                other->attachment.tag == attachment->tag)
                other->state = ENDED;
        client->state = ENDED;
        return;
    }
    size_t count = (size_t)attachment->size + attachment->reducer_count;
    if (attachment->size < 0 || attachment->size > server->control.health->members->size ||
        attachment->reducer_count < 1 || attachment->reducer_count > MAX_REDUCERS)
        fail(server, "got a garbled attachment");
    else if (!(client->participants = calloc(count, sizeof *client->participants)))
        fail(server, "is out of memory");
    else
        await(client, &server->control, AWAITING_PARTICIPANTS, client->participants,
              count * sizeof *client->participants);
}

/* `rank_of` and `locations` are room for an entry for each peer, and for each of the team's ranks.
 */
static int arrange(const struct reducer_server *server, struct client *client, int *rank_of,
                   struct labels *locations)
{
    const struct members *members = server->control.health->members;
    int size = client->attachment.size;
    memset(rank_of, -1, members->peers->count * sizeof *rank_of);
    for (int rank = 0; rank < members->size; rank++)
        rank_of[members->peer_of[rank]] = rank;
    for (int i = 0; i < size + client->attachment.reducer_count; i++) {
        const struct participant *participant = &client->participants[i];
        int peer = peers_find(members->peers, participant->process);
        client->ranks[i] = peer < 0 ? -1 : rank_of[peer];
        if (peer >= 0)
            rank_of[peer] = -1; /* each takes part once */
        if (i < size &&
            (client->ranks[i] < 0 || (unsigned)participant->location.host >= (unsigned)size))
            return -1;
        client->me = client->ranks[i] == members->rank ? i : client->me;
        *(i < size ? &locations[i] : &client->reducers[i - size].location) = participant->location;
    }
    client->hierarchy =
        hierarchy_create(locations, NULL, size, server->control.worker->remote->rail_count);
    if (!client->hierarchy || client->me < size)
        return -1;
    hierarchy_add_reducers(client->hierarchy, client->reducers, client->attachment.reducer_count);
    return 0;
}

static bool is_in_use(const struct reducer_server *server, uint64_t tag)
{
    const struct client *client = server->clients;
    while (client && !(client->space.worker && client->attachment.tag == tag))
        client = client->next;
    return client || tag == server->control.entry.id;
}

static void take_participants(struct reducer_server *server, struct client *client)
{
    struct health *health = server->control.health;
    int size = client->attachment.size;
    if (is_in_use(server, client->attachment.tag)) {
        fail(server, "got a garbled attachment");
        return;
    }
    int *rank_of = calloc(health->members->peers->count, sizeof *rank_of);
    struct labels *locations = calloc(size, sizeof *locations);
    client->ranks = calloc(size + client->attachment.reducer_count, sizeof *client->ranks);
    client->accepts = server->client_count <= MAX_ATTACHMENTS && rank_of && locations &&
                              client->ranks && arrange(server, client, rank_of, locations) == 0
                          ? 'y'
                          : '\0';
    free(rank_of);
    free(locations);
    if (tag_space_open(&client->space, server->control.worker, client->attachment.tag, health) <
        0) {
        fail(server, "is out of memory");
        return;
    }
    client->state = REFUSED;
    client->answer = control_transfer(&client->accepts, 1);
    tag_space_send(&client->space, client->leader, &client->answer);
    if (client->accepts)
        await_request(client);
}

static bool is_sound(const struct client *client)
{
    const struct reducer_request *request = &client->request;
    bool sound = request->algorithm < algorithm_count &&
                 algorithms[request->algorithm].scope == WITH_REDUCERS &&
                 request->signature.type < TYPE_COUNT && request->signature.op < OP_COUNT &&
                 reduce_kernel(request->signature.type, request->signature.op) &&
                 request->count <= PIECE_BYTES / type_size(request->signature.type) &&
                 request->segment > 0 && isfinite(request->oversubscription);
    for (int i = 0; i < client->attachment.reducer_count; i++)
        sound &= request->weights[i] == 0 ||
                 (request->weights[i] > 0 && request->weights[i] <= (float)INT32_MAX &&
                  client->ranks[client->attachment.size + i] >= 0);
    return sound;
}

static int compile(struct client *client)
{
    const struct reducer_request *request = &client->request, *compiled = &client->compiled;
    bool same = compiled->segment && compiled->algorithm == request->algorithm &&
                compiled->oversubscription == request->oversubscription;
    for (int i = 0; i < client->attachment.reducer_count; i++) {
        same &= compiled->weights[i] == request->weights[i];
        client->reducers[i].weight = request->weights[i];
    }
    if (same)
        return 0;
    client->compiled = *request;
    client->hierarchy->oversubscription = request->oversubscription;
    struct schedule schedule = {.apart = true};
    int result = schedule_build(&schedule, &algorithms[request->algorithm], ALLREDUCE,
                                client->hierarchy, client->me, 0);
    if (result == 0)
        result = program_compile(&client->program, &schedule,
                                 &(struct program_options){.collective = ALLREDUCE});
    schedule_release(&schedule);
    return result;
}

/* Ranks cut segments into whole blocks, so no segment but the last leaves a reducer without work.
 */
static bool segments_fit(const struct client *client)
{
    struct layout layout =
        layout_of(&client->call, &client->program, client->request.segment, client->hierarchy);
    return client->request.segment % layout.blocks == 0 &&
           layout.slots * layout.slot_bytes <= SCRATCH_LIMIT;
}

static void take_request(struct reducer_server *server, struct client *client)
{
    const struct reducer_request *request = &client->request;
    if (!is_sound(client)) {
        fail(server, "got a garbled request");
        return;
    }
    client->call = (struct call){ALLREDUCE, request->signature.type, request->signature.op,
                                 .count = request->count};
    struct run run = {.call = &client->call,
                      .signature = &request->signature,
                      .program = &client->program,
                      .segment = request->segment,
                      .scale = 1,
                      .members = client->ranks,
                      .space = &client->space,
                      .phase = REDUCER_PHASE};
    client->state = RUNNING;
    bool is_compiled = compile(client) == 0;
    if (is_compiled && !segments_fit(client))
        fail(server, "got a garbled request");
    else if (!is_compiled || !(client->executor = executor_start(server->executors, &run)))
        fail(server, "is out of memory");
}

static bool advance_client(struct reducer_server *server, struct client *client)
{
    if (client->state >= AWAITING_REQUEST && worker_has_lost(server->control.worker, client->peer))
        client->state = ENDED;
    if (client->state > RUNNING || client->transfer.left > 0)
        return false;
    if (client->state == AWAITING_ATTACHMENT) {
        take_attachment(server, client);
    } else if (client->state == AWAITING_PARTICIPANTS) {
        take_participants(server, client);
    } else if (client->state == AWAITING_REQUEST) {
        take_request(server, client);
    } else {
        enum advance advance = executor_advance(client->executor);
        if (advance != DONE)
            return advance == MOVED;
        executor_end(server->executors, client->executor);
        client->executor = NULL;
        await_request(client);
    }
    return true;
}

bool server_advance(struct reducer_server *server)
{
    const struct health *health = server->control.health;
    bool moved = health_status(health) == CT_OK && admit_clients(server);
    for (struct client **link = &server->clients, *client;
         (client = *link) && health_status(health) == CT_OK;) {
        moved |= advance_client(server, client);
        /* The end may overtake the word that a rank has had its last sums. */
        if (client->state != ENDED || !tag_space_withdraw(&client->space)) {
            link = &client->next;
            continue;
        }
        *link = client->next;
        destroy_client(server, client);
    }
    return moved;
}
