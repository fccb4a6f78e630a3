#include "launcher/binding/local_address.h"

#include <arpa/inet.h>
#include <limits.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "topo/base/netif.h"

#define CASES 16      /* of ffff */
#define ZERO_WIDTHS 4 /* of a group, from 0000 to 0 */

/* Debian maps a host's own name to a loopback address, which no other host could dial. */
static uint32_t resolve(const char *name)
{
    struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM}, *found;
    if (!name || getaddrinfo(name, NULL, &hints, &found) != 0)
        return 0;
    uint32_t address = ntohl(((struct sockaddr_in *)found->ai_addr)->sin_addr.s_addr);
    freeaddrinfo(found);
    return address >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET ? 0 : address;
}

uint32_t local_address_find(const char *name)
{
    char hostname[HOST_NAME_MAX + 1] = "";
    struct netif_list netifs;
    uint32_t address = resolve(name);
    if (address || (gethostname(hostname, HOST_NAME_MAX) == 0 && (address = resolve(hostname))))
        return address;
    netif_list_live(&netifs, NULL);
    for (const struct netif *netif = netifs.items; netif < netifs.items + netifs.count; netif++) {
        if (!IN6_IS_ADDR_V4MAPPED(&netif->address) || (address && !netif->management))
            continue;
        address = ntohl(netif->address.s6_addr32[3]);
        if (netif->management)
            break;
    }
    free(netifs.items);
    return address;
}

/* Writes the spelling at `index` among the sorted ones with the fewest zero groups that give
 * `needed`. Longer runs of zeros sort first, then capitals. */
static char *spell_prefix(char *at, int index, int needed)
{
    int spellings = CASES;
    while (spellings < needed)
        spellings = ZERO_WIDTHS * spellings + CASES;
    at = stpcpy(at, "::");
    while (spellings > CASES && index < spellings - CASES) {
        spellings = (spellings - CASES) / ZERO_WIDTHS;
        at = stpcpy(at, &"0000:"[index / spellings]);
        index %= spellings;
    }
    index -= spellings - CASES;
    for (int bit = CASES / 2; bit; bit /= 2)
        *at++ = index & bit ? 'f' : 'F';
    return stpcpy(at, ":");
}

void local_address_spell(uint32_t address, int node_rank, int hosts, char text[INET6_ADDRSTRLEN])
{
    char *at = node_rank ? spell_prefix(text, node_rank - 1, hosts - 1) : text;
    inet_ntop(AF_INET, &(struct in_addr){htonl(address)}, at, INET_ADDRSTRLEN);
}
