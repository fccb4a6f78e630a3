/* A link's rails, its notices, and what happens when a rail is lost.
 *
 * The rank that finds a rail dead closes its end and sends a notice on another, which makes the
 * peer do the same. Both repeat the records that the rail carried and that are not yet released.
 * Neither reuses ring space until the other's end is closed, so a late packet can harm nothing. */
#include "runtime/verbs/lane/lane.h"

#define PORT_DOWN "the port went down"
#define TURN_BYTES ((size_t)32 << 10)

struct link *link_to(struct lane *lane, int peer)
{
    if (lane->halted)
        return NULL;
    if (lane->links[peer])
        return lane->links[peer];
    const struct verbs *verbs = lane->verbs;
    struct error error = {"out of memory"};
    struct link *link = calloc(1, sizeof *link + verbs->rail_count * sizeof *link->paths);
    if (!link || arena_take_mailboxes(lane->arena, verbs->ports, &link->mailboxes, &error) < 0) {
        health_fail_here(lane->config.health, "cannot open an RDMA link: %s", error.text);
        free(link);
        return NULL;
    }
    link->lane = lane;
    link->peer = peer;
    link->alive = verbs->rails_of[lane->config.roster->rank] & verbs->rails_of[peer];
    link->next = lane->first_link;
    lane->first_link = lane->links[peer] = link;
    link_avoid_failed_ports(link);
    return link;
}

void link_destroy(struct link *link)
{
    for (int rail = 0; rail < link->lane->verbs->rail_count; rail++)
        if (link->paths[rail].qp)
            ibv.destroy_qp(link->paths[rail].qp);
    free(link);
}

rail_mask link_usable_rails(struct link *link, rail_mask wanted)
{
    wanted = wanted & link->alive ? wanted & link->alive : link->alive;
    for (rail_mask missing = wanted & ~link->ready & ~link->dialling; missing && !link->gone;)
        handshake_start(link, rail_take(&missing));
    return link->gone ? 0 : wanted & link->ready;
}

static bool has_room(const struct link *link, int rail)
{
    return link->paths[rail].posted - link->paths[rail].completed < SEND_DEPTH;
}

int link_choose_rail(const struct link *link, rail_mask rails, struct rotation *rotation,
                     size_t bytes)
{
    if (!rails)
        return NO_RAIL;
    if (rotation->bytes >= TURN_BYTES || !(rails & RAIL(rotation->rail))) {
        unsigned later = rails & ~(2 * (unsigned)RAIL(rotation->rail) - 1);
        *rotation = (struct rotation){.rail = __builtin_ctz(later ? later : rails)};
    }
    if (!has_room(link, rotation->rail))
        return NO_RAIL;
    rotation->bytes += bytes;
    return rotation->rail;
}

void link_post_notice(struct link *link, int rail, enum immediate_kind kind, bool signalled)
{
    struct inbound *in = &link->in;
    if (!has_room(link, rail))
        return;
    link->notice_due = false;
    link->farewell = MAX(link->farewell, kind);
    in->credited = in->released;
    in->uncredited_bytes = 0;
    struct immediate notice = {kind, (uint32_t)in->released, link->lost};
    path_write(link, rail, 0, link->lane->verbs->rail_count * sizeof(struct tally), notice,
               signalled);
}

void link_pump(struct link *link)
{
    do {
        link->stirred = false;
        if (link->notice_due && link->alive) {
            /* On one rail, so that older tallies do not overwrite newer ones. */
            int rail = __builtin_ctz(link->ready ? link->ready : link->alive);
            if (link_usable_rails(link, RAIL(rail)))
                link_post_notice(link, rail, IMMEDIATE_NOTICE, link->unreported);
        }
        outbound_pump(link);
        inbound_pump(link);
    } while (link->stirred);
}

static void take_notice(struct link *link, struct immediate notice)
{
    const struct tally *tallies = (const struct tally *)link->mailboxes.inbox;
    for (int rail = 0; rail < link->lane->verbs->rail_count; rail++) {
        struct tally *known = &link->paths[rail].read_by_peer;
        known->bytes = MAX(known->bytes, tallies[rail].bytes);
        known->busy_ns = MAX(known->busy_ns, tallies[rail].busy_ns);
    }
    link->peer_is_closing |= notice.kind == IMMEDIATE_CLOSING;
    link->gone |= notice.kind == IMMEDIATE_GOODBYE;
    link->lost_by_peer |= notice.detail;
    for (rail_mask closed = notice.detail & link->alive; closed;)
        link_lose_rail(link, rail_take(&closed), NULL);
    outbound_take_credit(link, notice.serial);
}

void link_take_immediate(struct link *link, int rail, struct immediate immediate)
{
    link->ready |= RAIL(rail);
    if (immediate.kind == IMMEDIATE_RECORD)
        inbound_take_record(link, immediate);
    else
        take_notice(link, immediate);
}

static void lose_last_rail(struct link *link, int rail)
{
    struct lane *lane = link->lane;
    const struct roster *roster = lane->config.roster;
    const char *port = lane->verbs->ports[rail].name;
    /* A rank that has ended answers no packets either, and may owe this one nothing. */
    link->gone = link->gone || handshake_finds_peer_gone(link);
    if (link->gone)
        return;
    if (!(lane->verbs->rails_of[roster->rank] & ~lane->verbs->down)) {
        health_fail_here(lane->config.health, "has no RDMA rail left: port %s is down", port);
        return;
    }
    struct error cause;
    error_format(&cause, "is cut off from %s on every RDMA rail; on %s, %s",
                 roster_describe(roster, roster->rank).text, port,
                 link->loss ? link->loss : "it closed the connection");
    health_lose_peer(lane->config.health, link->peer, cause.text);
}

void link_lose_rail(struct link *link, int rail, const char *cause)
{
    if (!(link->alive & RAIL(rail)))
        return;
    if (link->paths[rail].qp)
        queue_halt(link->paths[rail].qp);
    link->lost |= RAIL(rail);
    link->alive &= ~RAIL(rail);
    link->ready &= ~RAIL(rail);
    link->notice_due = link->stirred = true;
    link->farewell = IMMEDIATE_NOTICE;
    if (cause) {
        link->loss = cause;
        link->unreported |= RAIL(rail);
    }
    outbound_requeue(link, rail);
    inbound_requeue(link, rail);
    if (!link->alive)
        lose_last_rail(link, rail);
}

/* The last rail is left to the device's own retries, which outlast a short flap. */
void link_avoid_failed_ports(struct link *link)
{
    rail_mask down = link->lane->down;
    for (rail_mask failed = link->alive & down; failed && link->alive & ~down;)
        link_lose_rail(link, rail_take(&failed), PORT_DOWN);
}

/* Called once another rail has worked, which shows that the fault is not the peer's. */
void link_report_losses(struct link *link)
{
    static _Atomic rail_mask reported; /* by any group of this process */
    const struct verbs *verbs = link->lane->verbs;
    const struct roster *roster = link->lane->config.roster;
    while (link->unreported) {
        int rail = rail_take(&link->unreported);
        if (!(atomic_fetch_or(&reported, RAIL(rail)) & RAIL(rail)))
            say("%s lost rail %d (%s) to %s: %s; traffic moves to the other rails",
                roster_describe(roster, roster->rank).text, rail, verbs->ports[rail].name,
                roster_describe(roster, link->peer).text,
                verbs->down & RAIL(rail) ? PORT_DOWN : link->loss);
    }
}

bool link_fail_if_gone(struct link *link)
{
    if (link->gone)
        health_lose_peer(link->lane->config.health, link->peer,
                         "is gone; it ended, or left the group, with data still to move");
    return link->gone;
}

void link_fail_as_garbled(struct link *link)
{
    health_lose_peer(link->lane->config.health, link->peer, "sent a malformed RDMA message");
}
