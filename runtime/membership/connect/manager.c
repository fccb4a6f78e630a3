#include "runtime/membership/connect/manager.h"

#include <errno.h>
#include <sys/random.h>

#include "topo/base/array.h"
#include "topo/base/digest.h"
#include "topo/base/thread.h"

#define HEALTH_INTERVAL (50 * MILLISECOND)

static bool keep(struct inbox *inbox, int fd, const struct greeting *greeting)
{
    if (greeting->peer < 0 || greeting->peer >= inbox->peer_count ||
        greeting->tag.purpose >= PURPOSE_COUNT)
        return false;
    struct manager *manager = inbox->manager;
    if (ARRAY_RESERVE(&inbox->items, &inbox->capacity, inbox->count + 1) < 0) {
        manager->refusal = ENOMEM;
        inbox->has_dropped = true;
        return false;
    }
    inbox->items[inbox->count++] = (struct connection){fd, greeting->peer, greeting->tag};
    inbox->waiting[greeting->tag.purpose]++;
    pthread_cond_broadcast(&manager->arrival);
    if (greeting->tag.purpose == PURPOSE_DATA)
        event_raise(manager->alarm->progress_event);
    return true;
}

static bool admit(void *context, int fd, const void *data)
{
    struct manager *manager = context;
    const struct greeting *greeting = data;
    pthread_mutex_lock(&manager->lock);
    struct inbox *inbox = manager->inboxes;
    while (inbox && !secret_equal(greeting->token, inbox->token, TOKEN_SIZE))
        inbox = inbox->next;
    bool kept = inbox && keep(inbox, fd, greeting);
    pthread_mutex_unlock(&manager->lock);
    return kept;
}

static int refuse_to_listen(struct error *error)
{
    return error_set(error, "cannot listen for its peers: %s", descriptor_strerror(errno));
}

int manager_init(struct manager *manager, struct alarm *alarm, struct error *error)
{
    *manager = (struct manager){.alarm = alarm,
                                .local_listener = descriptor_socket(AF_UNIX, SOCK_STREAM),
                                .network_listener = -1,
                                .pending = {sizeof(struct greeting), admit, manager},
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .arrival = PTHREAD_COND_INITIALIZER};
    if (manager->local_listener < 0 || getrandom(&manager->id, sizeof manager->id, 0) < 0)
        return refuse_to_listen(error);
    struct sockaddr_un address;
    socklen_t length = dial_local_address(manager->id, &address);
    if (bind(manager->local_listener, (struct sockaddr *)&address, length) < 0 ||
        listen(manager->local_listener, SOMAXCONN) < 0)
        return refuse_to_listen(error);
    return 0;
}

void manager_release(struct manager *manager)
{
    descriptor_close(&manager->local_listener);
    descriptor_close(&(int){manager->network_listener});
    pending_release(&manager->pending);
}

void manager_arm(struct manager *manager, struct poll_set *set)
{
    /* A connection that cannot be accepted would end every sleep. */
    if (!manager->refusal) {
        poll_set_add(set, manager->local_listener, POLLIN);
        poll_set_add(set, manager->network_listener, POLLIN);
    }
    pending_arm(&manager->pending, set);
}

int manager_serve(struct manager *manager)
{
    manager->refusal = 0;
    pending_progress(&manager->pending);
    if (pending_accept(&manager->pending, manager->local_listener) < 0 ||
        pending_accept(&manager->pending, manager->network_listener) < 0)
        manager->refusal = errno;
    errno = manager->refusal;
    return manager->refusal ? -1 : 0;
}

int inbox_open(struct inbox *inbox, struct manager *manager, int peer_count, bool remote,
               struct peer_address *address, struct error *error)
{
    if (getrandom(inbox->token, TOKEN_SIZE, 0) < 0)
        return refuse_to_listen(error);
    pthread_mutex_lock(&manager->lock);
    inbox->manager = manager;
    inbox->peer_count = peer_count;
    inbox->next = manager->inboxes;
    manager->inboxes = inbox;
    if (remote && manager->network_listener < 0)
        manager->network_listener = descriptor_listen(false, &manager->port);
    int result = remote && manager->network_listener < 0 ? refuse_to_listen(error) : 0;
    address->port = manager->port;
    pthread_mutex_unlock(&manager->lock);
    memcpy(address->token, inbox->token, TOKEN_SIZE);
    event_raise(manager->alarm->monitor_event);
    return result;
}

void inbox_close(struct inbox *inbox)
{
    if (!inbox->manager)
        return;
    pthread_mutex_lock(&inbox->manager->lock);
    struct inbox **link = &inbox->manager->inboxes;
    while (*link != inbox)
        link = &(*link)->next;
    *link = inbox->next;
    pthread_mutex_unlock(&inbox->manager->lock);
    for (size_t i = 0; i < inbox->count; i++)
        descriptor_close(&inbox->items[i].fd);
    free(inbox->items);
}

static bool take_locked(struct inbox *inbox, enum purpose purpose, uint64_t team,
                        struct connection *connection)
{
    for (struct connection *item = inbox->items; item < inbox->items + inbox->count; item++) {
        if (item->tag.purpose != purpose || (team && item->tag.team != team))
            continue;
        *connection = *item;
        memmove(item, item + 1, (inbox->items + --inbox->count - item) * sizeof *item);
        inbox->waiting[purpose]--;
        return true;
    }
    return false;
}

bool inbox_take(struct inbox *inbox, enum purpose purpose, uint64_t team,
                struct connection *connection)
{
    if (!inbox_has(inbox, purpose))
        return false;
    pthread_mutex_lock(&inbox->manager->lock);
    bool found = take_locked(inbox, purpose, team, connection);
    pthread_mutex_unlock(&inbox->manager->lock);
    return found;
}

int inbox_await(struct inbox *inbox, enum purpose purpose, uint64_t team, int64_t deadline,
                const struct health *health, struct connection *connection)
{
    struct manager *manager = inbox->manager;
    int cause = 0;
    pthread_mutex_lock(&manager->lock);
    while (!cause && !take_locked(inbox, purpose, team, connection)) {
        int64_t now = clock_now();
        cause = health && health_status(health) != CT_OK ? ECANCELED
                : now >= deadline                        ? ETIMEDOUT
                                                         : manager->refusal;
        if (cause)
            break;
        condition_wait(&manager->arrival, &manager->lock, MIN(deadline, now + HEALTH_INTERVAL));
        pthread_mutex_unlock(&manager->lock);
        cause = interruption_is_due(inbox->interruption) ? ECANCELED : 0;
        pthread_mutex_lock(&manager->lock);
    }
    pthread_mutex_unlock(&manager->lock);
    errno = cause;
    return cause ? -1 : 0;
}

void inbox_sleep(struct inbox *inbox, enum purpose purpose, const _Atomic bool *woken,
                 int64_t deadline)
{
    pthread_mutex_lock(&inbox->manager->lock);
    if (!inbox_has(inbox, purpose) && !*woken)
        condition_wait(&inbox->manager->arrival, &inbox->manager->lock, deadline);
    pthread_mutex_unlock(&inbox->manager->lock);
}

void inbox_wake(struct inbox *inbox, _Atomic bool *woken)
{
    pthread_mutex_lock(&inbox->manager->lock);
    *woken = true;
    pthread_cond_broadcast(&inbox->manager->arrival);
    pthread_mutex_unlock(&inbox->manager->lock);
}

void inbox_purge(struct inbox *inbox, uint64_t team)
{
    struct connection connection;
    for (enum purpose purpose = 0; purpose < PURPOSE_COUNT; purpose++)
        while (inbox_take(inbox, purpose, team, &connection))
            descriptor_close(&connection.fd);
}
