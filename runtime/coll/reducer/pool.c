#include "runtime/coll/reducer/pool.h"

struct announcement {
    struct announcement *next;
    struct transfer transfers[2 * MAX_REDUCERS];
    int transfer_count;
    struct attachment attachment;
    struct participant participants[];
};

static void free_announcements(struct reducer_pool *pool, bool all)
{
    for (struct announcement **link = &pool->announcements, *sent; (sent = *link);) {
        bool complete = true;
        for (int i = 0; i < sent->transfer_count; i++)
            complete &= sent->transfers[i].left == 0;
        if (all || complete) {
            *link = sent->next;
            free(sent);
        } else {
            link = &sent->next;
        }
    }
}

int pool_adopt_team(struct reducer_pool *pool, struct worker *worker, struct health *health)
{
    if (tag_space_open(&pool->control, worker, control_tag(health->members->id), health) < 0)
        return -1;
    pool->health = health;
    return 0;
}

bool pool_withdraw(struct reducer_pool *pool)
{
    bool is_free = !pool->health || tag_space_withdraw(&pool->control);
    for (struct reducer_link *link = pool->links; link; link = link->next)
        is_free &= tag_space_withdraw(&link->space);
    return is_free;
}

void pool_drop_team(struct reducer_pool *pool)
{
    if (!pool->health)
        return;
    pool->health = NULL;
    while (pool->links)
        link_close(pool->links, pool);
    tag_space_release(&pool->control);
    free_announcements(pool, true);
}

int link_open(struct reducer_link *link, struct reducer_pool *pool, uint64_t origin)
{
    const struct members *members = pool->health->members;
    for (int i = 0; i < pool->count; i++)
        link->ranks[i] = members_rank_of(members, peers_find(members->peers, pool->processes[i]));
    uint64_t tag = digest_add(origin, &members->id, sizeof members->id);
    if (tag_space_open(&link->space, pool->control.worker, tag, pool->health) < 0)
        return -1;
    link->next = pool->links;
    pool->links = link;
    return 0;
}

static struct announcement *create_announcement(struct reducer_pool *pool,
                                                const struct reducer_link *link, int size)
{
    free_announcements(pool, false);
    struct announcement *made =
        calloc(1, sizeof *made + (size + pool->count) * sizeof *made->participants);
    if (made) {
        made->attachment = (struct attachment){link->space.entry.id, size, pool->count};
        made->next = pool->announcements;
        pool->announcements = made;
    }
    return made;
}

static void send_part(struct reducer_pool *pool, struct announcement *announcement, int rank,
                      void *data, size_t bytes)
{
    struct transfer *transfer = &announcement->transfers[announcement->transfer_count++];
    *transfer = control_transfer(data, bytes);
    tag_space_send(&pool->control, rank, transfer);
}

static void send_announcement(struct reducer_pool *pool, const struct reducer_link *link,
                              struct announcement *announcement)
{
    struct attachment *attachment = &announcement->attachment;
    for (int i = 0; i < pool->count; i++) {
        if (link->ranks[i] >= 0)
            send_part(pool, announcement, link->ranks[i], attachment, sizeof *attachment);
        if (link->ranks[i] >= 0 && attachment->size > 0)
            send_part(pool, announcement, link->ranks[i], announcement->participants,
                      (attachment->size + pool->count) * sizeof(struct participant));
    }
}

int link_announce(struct reducer_link *link, struct reducer_pool *pool, const struct members *team,
                  const int *members, const struct hierarchy *hierarchy)
{
    struct announcement *announcement = create_announcement(pool, link, hierarchy->size);
    if (!announcement)
        return -1;
    struct participant *participant = announcement->participants;
    for (int rank = 0; rank < hierarchy->size; rank++, participant++) {
        participant->process = team->peers->ids[team->peer_of[members ? members[rank] : rank]];
        participant->location = hierarchy_host_of(hierarchy, rank)->location;
        participant->location.host = hierarchy->host_of[rank];
        if (peers_find(pool->health->members->peers, participant->process) < 0)
            return -1;
    }
    for (int i = 0; i < pool->count; i++, participant++) {
        participant->process = link->ranks[i] < 0 ? 0 : pool->processes[i];
        participant->location = pool->locations[i];
    }
    send_announcement(pool, link, announcement);
    link->has_announced = true;
    return 0;
}

void link_close(struct reducer_link *link, struct reducer_pool *pool)
{
    if (!link->space.worker)
        return;
    struct announcement *end =
        link->has_announced && pool_works(pool) ? create_announcement(pool, link, 0) : NULL;
    if (end)
        send_announcement(pool, link, end);
    link->has_announced = false;
    tag_space_release(&link->space);
    link->space.worker = NULL;
    struct reducer_link **at = &pool->links;
    while (*at != link)
        at = &(*at)->next;
    *at = link->next;
}
