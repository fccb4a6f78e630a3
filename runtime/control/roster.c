#include "runtime/control/roster.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/control/digest.h"
#include "topo/base/array.h"

/* Change it with anything that ranks send each other. Its bytes differ, so it also tells the byte
 * order. */
#define PROTOCOL 0x43540001

/* Ranks share memory through UNIX sockets, so they need one kernel and one network namespace. */
static uint64_t identify_machine(const char *host)
{
    char boot[40] = "";
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file && !fgets(boot, sizeof boot, file))
        boot[0] = '\0';
    if (file)
        fclose(file);
    struct stat network = {0};
    stat("/proc/thread-self/ns/net", &network);
    uid_t user = geteuid();
    uint64_t digest = digest_add(DIGEST_START, host, strlen(host));
    digest = digest_add(digest, boot, strlen(boot));
    digest = digest_add(digest, &user, sizeof user);
    return digest_add(digest, &network.st_ino, sizeof network.st_ino);
}

void card_init(struct card *card, const struct seat *seat, const char *nic_filter)
{
    memset(card, 0, sizeof *card);
    card->protocol = PROTOCOL;
    card->pid = getpid();
    card->block = seat->block;
    card->pod = seat->pod;
    card->leaf = seat->leaf;
    card->oversubscription = (float)seat->oversubscription;
    card->machine = identify_machine(seat->host);
    memcpy(card->host, seat->host, strnlen(seat->host, sizeof card->host - 1));
    netif_list_live(&card->netifs, nic_filter);
    memset(card->planned_rails, -1, sizeof card->planned_rails);
    for (int rail = 0; rail < seat->rail_count; rail++)
        for (int i = 0; i < card->netifs.count; i++)
            if (card->netifs.items[i].chosen &&
                strcmp(card->netifs.items[i].name, seat->rails[rail].interface) == 0)
                card->planned_rails[rail] = (int8_t)i;
}

static bool card_is_sound(const struct card *card)
{
    if (card->protocol != PROTOCOL || card->host[sizeof card->host - 1] || card->netifs.count < 0 ||
        card->netifs.count > MAX_NETIFS)
        return false;
    for (int i = 0; i < card->netifs.count; i++)
        if (card->netifs.items[i].name[IF_NAMESIZE - 1])
            return false;
    for (int rail = 0; rail < MAX_RAILS; rail++)
        if (card->planned_rails[rail] < -1 || card->planned_rails[rail] >= card->netifs.count)
            return false;
    return true;
}

static int compare_machines(const void *left, const void *right, void *cards)
{
    int a = *(const int *)left, b = *(const int *)right;
    uint64_t first = ((const struct card *)cards)[a].machine;
    uint64_t second = ((const struct card *)cards)[b].machine;
    return first != second ? (first < second ? -1 : 1) : a - b;
}

static struct hierarchy *locate(const struct card *cards, int size)
{
    int *order = calloc(size, sizeof *order);
    struct location *locations = calloc(size, sizeof *locations);
    struct hierarchy *hierarchy = NULL;
    if (order && locations) {
        for (int rank = 0; rank < size; rank++)
            order[rank] = rank;
        qsort_r(order, size, sizeof *order, compare_machines, (void *)cards);
        for (int i = 0, leader = order[0]; i < size; i++) {
            if (cards[order[i]].machine != cards[leader].machine)
                leader = order[i];
            const struct card *card = &cards[leader];
            locations[order[i]] = (struct location){.host = leader,
                                                    .leaf = card->leaf,
                                                    .pod = card->pod,
                                                    .block = card->block,
                                                    .oversubscription = card->oversubscription};
        }
        hierarchy = hierarchy_create(locations, size, 1);
    }
    free(order);
    free(locations);
    return hierarchy;
}

/* The plan's rails serve if every host has an IP interface on one of them. */
static int count_planned_rails(const struct roster *roster)
{
    int count = 0;
    for (int host = 0; host < roster->hierarchy->host_count; host++) {
        int last = MAX_RAILS;
        while (last > 0 && roster->hosts[host].rails[last - 1] < 0)
            last--;
        if (last == 0)
            return 0;
        count = MAX(count, last);
    }
    return count;
}

static int find_rails(struct roster *roster)
{
    int host_count = roster->hierarchy->host_count;
    if (host_count < 2)
        return 0;
    roster->rail_count = count_planned_rails(roster);
    if (roster->rail_count > 0)
        return 0;
    const struct netif_list **lists = calloc(host_count, sizeof *lists);
    int8_t(*rails)[MAX_RAILS] = calloc(host_count, sizeof *rails);
    int result = lists && rails ? 0 : -1;
    if (result == 0) {
        for (int host = 0; host < host_count; host++)
            lists[host] = &roster->hosts[host].netifs;
        roster->rail_count = netif_find_rails(lists, host_count, rails);
        for (int host = 0; host < host_count; host++)
            memcpy(roster->hosts[host].rails, rails[host], MAX_RAILS);
    }
    free(lists);
    free(rails);
    return result;
}

static int fill(struct roster *roster, const struct card *cards)
{
    struct hierarchy *hierarchy = roster->hierarchy = locate(cards, roster->size);
    if (!hierarchy)
        return -1;
    roster->members = calloc(roster->size, sizeof *roster->members);
    roster->hosts = calloc(hierarchy->host_count, sizeof *roster->hosts);
    if (!roster->members || !roster->hosts)
        return -1;
    for (int rank = 0; rank < roster->size; rank++)
        roster->members[rank] =
            (struct member){cards[rank].contact, cards[rank].job_rank, cards[rank].pid};
    for (int host = 0; host < hierarchy->host_count; host++) {
        const struct card *card = &cards[hierarchy->ranks[hierarchy->hosts[host].first]];
        memcpy(roster->hosts[host].name, card->host, sizeof card->host);
        memcpy(roster->hosts[host].rails, card->planned_rails, MAX_RAILS);
        roster->hosts[host].netifs = card->netifs;
    }
    if (find_rails(roster) < 0)
        return -1;
    hierarchy->rail_count = MAX(1, roster->rail_count);
    return 0;
}

struct roster *roster_create(const struct card *cards, int rank, int size, const struct seat *seat,
                             struct error *error)
{
    for (int i = 0; i < size; i++) {
        if (!card_is_sound(&cards[i])) {
            error_format(error, "finds that rank %d runs another release of libcolltopo", i);
            return NULL;
        }
    }
    struct roster *roster = malloc(sizeof *roster);
    if (roster)
        *roster = (struct roster){.rank = rank, .size = size, .seat = *seat};
    if (!roster || fill(roster, cards) < 0) {
        roster_destroy(roster);
        error_format(error, "is out of memory");
        return NULL;
    }
    return roster;
}

void roster_destroy(struct roster *roster)
{
    if (!roster)
        return;
    hierarchy_destroy(roster->hierarchy);
    free(roster->members);
    free(roster->hosts);
    free(roster);
}

const struct netif *roster_rail(const struct roster *roster, int rank, int rail)
{
    const struct roster_host *host = roster_host_of(roster, rank);
    if (rail < 0 || rail >= roster->rail_count || host->rails[rail] < 0)
        return NULL;
    return &host->netifs.items[host->rails[rail]];
}

struct rank_text roster_describe(const struct roster *roster, int rank)
{
    struct rank_text made;
    const char *host = roster_host_of(roster, rank)->name;
    int job_rank = roster->members[rank].job_rank;
    if (job_rank < 0 || job_rank == rank)
        snprintf(made.text, sizeof made.text, "rank %d (%s)", rank, host);
    else
        snprintf(made.text, sizeof made.text, "rank %d (%s, job rank %d)", rank, host, job_rank);
    return made;
}
