/* The tables by which hosts and ports are looked up. */
#include "topo/fabric/derive/derive.h"
#include "topo/hostlist.h"

int bucket_by_key(const int keys[], int count, int key_count, int **members, int **starts)
{
    *members = ints_create(count, 0);
    *starts = ints_create(key_count + 2, 0);
    if (!*members || !*starts)
        return -1;
    for (int i = 0; i < count; i++)
        if (keys[i] >= 0)
            (*starts)[keys[i] + 2]++;
    for (int key = 0; key < key_count; key++)
        (*starts)[key + 2] += (*starts)[key + 1];
    for (int i = 0; i < count; i++)
        if (keys[i] >= 0)
            (*members)[(*starts)[keys[i] + 1]++] = i;
    return 0;
}

static int index_short_names(struct fabric *fabric)
{
    struct fabric_index *index = fabric->index;
    size_t size = HOST_NAME_SIZE;
    for (int host = 0; host < fabric->host_count; host++)
        size += strlen(fabric->hosts[host].name) + 1;
    char *next = index->short_name_text = malloc(size);
    for (int host = 0; next && host < fabric->host_count; host++) {
        char *name = next;
        host_short_name(name, fabric->hosts[host].name);
        next += strlen(name) + 1;
        bool ambiguous = table_find_name(&index->short_names, name) >= 0;
        if (table_add_name(&index->short_names, name, ambiguous ? fabric->host_count : host) < 0)
            return -1;
    }
    return next ? 0 : -1;
}

static int compare_cells(const void *left, const void *right, void *data)
{
    const struct fabric_host *hosts = data;
    int a = *(const int *)left, b = *(const int *)right;
    return hosts[a].cell != hosts[b].cell ? hosts[a].cell - hosts[b].cell : a - b;
}

static int index_members(struct fabric *fabric)
{
    struct fabric_index *index = fabric->index;
    int count = fabric->host_count, *keys = ints_create(count, 0);
    if (!keys)
        return -1;
    for (int host = 0; host < count; host++)
        keys[host] = fabric->hosts[host].group;
    int result =
        bucket_by_key(keys, count, fabric->group_count, &index->group_hosts, &index->group_starts);
    for (int host = 0; host < count; host++)
        if ((keys[host] = fabric->hosts[host].block) >= 0)
            fabric->blocks[keys[host]].host_count++;
    result |=
        bucket_by_key(keys, count, fabric->block_count, &index->block_hosts, &index->block_starts);
    for (int i = 0; result == 0 && i < fabric->block_count; i++)
        if (fabric->blocks[i].dims[0])
            qsort_r(index->block_hosts + index->block_starts[i], fabric->blocks[i].host_count,
                    sizeof(int), compare_cells, fabric->hosts);
    free(keys);
    return result;
}

int derive_index(struct fabric *fabric)
{
    for (int host = 0; host < fabric->host_count; host++)
        if (table_add_name(&fabric->index->hosts, fabric->hosts[host].name, host) < 0)
            return -1;
    for (int port = 0; port < fabric->port_count; port++)
        if (fabric->ports[port].guid &&
            table_add_number(&fabric->index->ports, fabric->ports[port].guid, port) < 0)
            return -1;
    return index_short_names(fabric) < 0 ? -1 : index_members(fabric);
}
