#include "runtime/membership/peers.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/membership/rails.h"
#include "topo/base/array.h"
#include "topo/base/digest.h"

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

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_machines(const void *left, const void *right, void *bootstrap)
{
    int a = *(const int *)left, b = *(const int *)right;
    uint64_t first, second;
    bootstrap_note(bootstrap, a, &first, sizeof first);
    bootstrap_note(bootstrap, b, &second, sizeof second);
    return first != second ? compare_numbers(first, second) : a - b;
}

static int compare_ids(const void *left, const void *right, void *ids)
{
    return compare_numbers(((uint64_t *)ids)[*(const int *)left],
                           ((uint64_t *)ids)[*(const int *)right]);
}

/* The last exchange was of the machines. */
static void number_hosts(struct peers *peers, struct bootstrap *bootstrap)
{
    int *order = peers->by_id;
    for (int peer = 0; peer < peers->count; peer++)
        order[peer] = peer;
    qsort_r(order, peers->count, sizeof *order, compare_machines, bootstrap);
    uint64_t machine, last = 0;
    for (int i = 0, lowest = 0; i < peers->count; i++, last = machine) {
        bootstrap_note(bootstrap, order[i], &machine, sizeof machine);
        lowest = i == 0 || machine != last ? order[i] : lowest;
        peers->host_of[order[i]] = lowest;
    }
    for (int peer = 0; peer < peers->count; peer++) {
        int lowest = peers->host_of[peer];
        peers->host_of[peer] = lowest == peer ? peers->host_count++ : peers->host_of[lowest];
    }
    qsort_r(order, peers->count, sizeof *order, compare_ids, peers->ids);
}

static int gather_hosts(struct peers *peers, struct bootstrap *bootstrap, int result)
{
    const struct location *location = &peers->location;
    struct peer_host own = {"",
                            location->block,
                            location->pod,
                            location->leaf,
                            location->position,
                            location->oversubscription};
    memcpy(own.name, location->host, strnlen(location->host, sizeof own.name - 1));
    if (!(peers->locations = calloc(peers->host_count, sizeof *peers->locations)))
        result = error_set(bootstrap->error, "is out of memory");
    _Static_assert(sizeof own % 8 == 0, "the records are an array");
    peers->hosts = bootstrap_gather_hosts(bootstrap, result, peers->host_of, peers->host_count,
                                          &own, sizeof own, &(size_t){0});
    for (int i = 0; peers->hosts && peers->locations && i < peers->host_count; i++) {
        struct peer_host *host = &peers->hosts[i];
        host->name[sizeof host->name - 1] = '\0';
        peers->locations[i] = (struct labels){
            i, host->leaf, host->pod, host->block, host->oversubscription, host->position};
    }
    return peers->hosts ? 0 : -1;
}

int peers_find_hosts(struct peers *peers, struct bootstrap *bootstrap, const char *nic_filter)
{
    uint64_t machine = identify_machine(peers->location.host);
    peers->by_id = calloc(peers->count, sizeof *peers->by_id);
    peers->host_of = calloc(peers->count, sizeof *peers->host_of);
    int result = peers->ids && peers->by_id && peers->host_of
                     ? 0
                     : error_set(bootstrap->error, "is out of memory");
    if (bootstrap_exchange(bootstrap, result, &machine, sizeof machine) < 0)
        return -1;
    number_hosts(peers, bootstrap);
    if (peers->host_count > 1) {
        struct host_netifs netifs;
        if (host_netifs_gather_live(&netifs, peers, bootstrap, nic_filter) < 0)
            return -1;
        result =
            rails_assign(peers, &netifs) < 0 ? error_set(bootstrap->error, "is out of memory") : 0;
        free(netifs.records);
    }
    return gather_hosts(peers, bootstrap, result);
}

int peers_exchange_addresses(struct peers *peers, struct bootstrap *bootstrap, int result,
                             const struct peer_address *own)
{
    if (!(peers->addresses = calloc(peers->count, sizeof *peers->addresses)))
        result = error_set(bootstrap->error, "is out of memory");
    if (bootstrap_agree(bootstrap, result) < 0)
        return -1;
    return bootstrap_gather(bootstrap, own, peers->addresses, sizeof *own);
}

void peers_release(struct peers *peers)
{
    free(peers->ids);
    free(peers->by_id);
    free(peers->addresses);
    free(peers->host_of);
    free(peers->hosts);
    free(peers->locations);
    free(peers->routes);
}

int peers_find(const struct peers *peers, uint64_t id)
{
    for (int low = 0, high = peers->count; low < high;) {
        int middle = low + (high - low) / 2, peer = peers->by_id[middle];
        if (peers->ids[peer] == id)
            return peer;
        if (peers->ids[peer] < id)
            low = middle + 1;
        else
            high = middle;
    }
    return -1;
}

const struct in6_addr *peers_route(const struct peers *peers, int peer, int route)
{
    if (!peers->routes || route >= peers->rail_count)
        return NULL;
    const struct in6_addr *address =
        &peers->routes[(size_t)peers->host_of[peer] * (peers->rail_count + 1) + route + 1];
    return IN6_IS_ADDR_UNSPECIFIED(address) ? NULL : address;
}

struct rank_text peers_describe_as(const struct peers *peers, int peer, int rank)
{
    struct rank_text made;
    const char *host = peers_host_name(peers, peer);
    int job_rank = peers_job_rank(peers, peer);
    if (peers->addresses[peer].job_rank == JOB_RANK_OF_REDUCERS)
        snprintf(made.text, sizeof made.text, "the reducer on %s", host);
    else if (job_rank == rank)
        snprintf(made.text, sizeof made.text, "rank %d (%s)", rank, host);
    else
        snprintf(made.text, sizeof made.text, "rank %d (%s, job rank %d)", rank, host, job_rank);
    return made;
}
