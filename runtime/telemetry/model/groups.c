#include "runtime/telemetry/model/groups.h"

#include "runtime/telemetry/model/links.h"
#include "topo/base/array.h"

static int compare_members(const void *left, const void *right)
{
    const struct group_member *a = left, *b = right;
    if (a->membership->group != b->membership->group)
        return a->membership->group > b->membership->group ? 1 : -1;
    int order = a->membership->index - b->membership->index;
    return order ? order : (a->record > b->record) - (a->record < b->record);
}

/* A member that contradicts those before it is left out. */
static void add_member(struct report_group *group, struct group_member member)
{
    const struct membership *own = member.membership;
    if (own->size != group->size ||
        (group->count && group->members[group->count - 1].membership->index == own->index))
        return;
    group->members[group->count++] = member;
    for (int i = 0; i < COLLECTIVE_COUNT; i++)
        group->bytes[i] = MAX(group->bytes[i], own->bytes[i]);
}

int report_groups_init(struct report_groups *groups, const struct report *report)
{
    size_t count = 0, capacity = 0;
    for (size_t i = 0; i < report->count; i++)
        count += report->records[i].membership_count;
    *groups = (struct report_groups){.members = calloc(count + 1, sizeof *groups->members)};
    if (!groups->members)
        return -1;
    for (size_t i = 0, at = 0; i < report->count; i++)
        for (size_t j = 0; j < report->records[i].membership_count; j++)
            groups->members[at++] =
                (struct group_member){&report->records[i], &report->records[i].memberships[j]};
    qsort(groups->members, count, sizeof *groups->members, compare_members);
    for (struct group_member *member = groups->members; member < groups->members + count;
         member++) {
        const struct membership *own = member->membership;
        if (!groups->count || groups->items[groups->count - 1].id != own->group) {
            if (ARRAY_RESERVE(&groups->items, &capacity, groups->count + 1) < 0)
                return -1;
            groups->items[groups->count++] =
                (struct report_group){own->group, own->size, .members = member};
        }
        add_member(&groups->items[groups->count - 1], *member);
    }
    return 0;
}

void report_groups_release(struct report_groups *groups)
{
    free(groups->items);
    free(groups->members);
    *groups = (struct report_groups){0};
}

static int compare_id(const void *key, const void *item)
{
    uint64_t a = *(const uint64_t *)key, b = ((const struct report_group *)item)->id;
    return (a > b) - (a < b);
}

static const struct report_group *report_groups_find(const struct report_groups *groups,
                                                     uint64_t id)
{
    return groups->count
               ? bsearch(&id, groups->items, groups->count, sizeof *groups->items, compare_id)
               : NULL;
}

static int compare_index(const void *key, const void *item)
{
    return *(const int *)key - ((const struct group_member *)item)->membership->index;
}

const struct group_member *report_group_member(const struct report_group *group, int index)
{
    return bsearch(&index, group->members, group->count, sizeof *group->members, compare_index);
}

/* ---- From members to ranks and hosts ---- */

static int resolve_sent(struct record *record, struct membership *own,
                        const struct report_group *group)
{
    size_t capacity = record->sent_count, kept = 0;
    if (ARRAY_RESERVE(&record->sent, &capacity, record->sent_count + own->sent_count) < 0)
        return -1;
    for (size_t i = 0; i < own->sent_count; i++) {
        const struct group_member *peer = report_group_member(group, own->sent[i].peer);
        if (peer)
            record->sent[record->sent_count++] =
                (struct peer_bytes){peer->record->rank, own->sent[i].bytes};
        else
            own->sent[kept++] = own->sent[i];
    }
    own->sent_count = kept;
    record->sent_count = peer_bytes_combine(record->sent, record->sent_count);
    return 0;
}

static void resolve_links(struct record *record, struct membership *own,
                          const struct report_group *group)
{
    struct links links = {record->link_count, record->link_count, record->links};
    size_t kept = 0;
    for (size_t i = 0; i < own->link_count; i++) {
        struct link link = own->links[i];
        const struct group_member *peer = report_group_member(group, link.peer);
        if (!peer) {
            own->links[kept++] = link;
            continue;
        }
        link.peer = 0;
        memcpy(link.peer_host, peer->record->host, sizeof link.peer_host);
        links_add(&links, &link);
    }
    own->link_count = kept;
    links_move_to_record(&links, record);
}

int report_resolve(struct report *report)
{
    struct report_groups groups;
    int result = report_groups_init(&groups, report);
    for (size_t i = 0; i < report->count && result == 0; i++) {
        struct record *record = &report->records[i];
        for (size_t j = 0; j < record->membership_count && result == 0; j++) {
            struct membership *own = &record->memberships[j];
            const struct report_group *group = report_groups_find(&groups, own->group);
            if (own->link_count)
                resolve_links(record, own, group);
            if (own->sent_count)
                result = resolve_sent(record, own, group);
        }
    }
    report_groups_release(&groups);
    return result;
}
