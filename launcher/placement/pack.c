/* Bin packing up the tree. Neighbours merge into clusters, nearest first. A cluster closes as many
 * units as it can, and only what is left over must mix with other clusters' leftovers. The units
 * of one size are the items of the next. */
#include "launcher/placement/pack.h"

#include "launcher/placement/locate.h"
#include "topo/base/array.h"

#define OPEN (-1)

/* The next `size` open items from `first` on. */
struct piece {
    int first, size;
};

struct packer {
    int count; /* of items */
    int size;  /* of a unit, in items */
    int *gaps; /* the distance from each item to the one before */
    int *unit_of;
    int unit_count;
    struct piece *pieces; /* of the cluster at hand */
    int piece_count;
    int *size_counts; /* how many of those have each size below a unit's */
};

/* Moves `wanted` items of a piece into the unit being filled. */
static void take(struct packer *packer, struct piece *piece, int wanted)
{
    if (piece->size < packer->size)
        packer->size_counts[piece->size]--;
    for (; wanted > 0; piece->first++)
        if (packer->unit_of[piece->first] == OPEN) {
            packer->unit_of[piece->first] = packer->unit_count;
            piece->size--;
            wanted--;
        }
    if (piece->size < packer->size)
        packer->size_counts[piece->size]++;
}

static void take_from_size(struct packer *packer, int size, int wanted)
{
    struct piece *piece = packer->pieces;
    while (piece->size != size)
        piece++;
    take(packer, piece, wanted);
}

/* The larger of two pieces that add up to `sum`, or 0. */
static int find_pair(const struct packer *packer, int sum)
{
    for (int size = sum - 1; 2 * size >= sum; size--)
        if (packer->size_counts[size] && packer->size_counts[sum - size] > (2 * size == sum))
            return size;
    return 0;
}

/* An exact fit, half of an exact pair, the largest that fits, or else the smallest. */
static int choose_size(const struct packer *packer, int room)
{
    if (room < packer->size && packer->size_counts[room])
        return room;
    int size = find_pair(packer, room);
    if (size)
        return size;
    for (size = room - 1; size > 0; size--)
        if (packer->size_counts[size])
            return size;
    for (size = room + 1; !packer->size_counts[size];)
        size++;
    return size;
}

static void close_units(struct packer *packer)
{
    int open = 0;
    for (int i = 0; i < packer->piece_count; i++) {
        packer->size_counts[packer->pieces[i].size]++;
        open += packer->pieces[i].size;
    }
    for (; open >= packer->size; open -= packer->size, packer->unit_count++)
        for (int room = packer->size; room > 0;) {
            int size = choose_size(packer, room), taken = MIN(size, room);
            take_from_size(packer, size, taken);
            room -= taken;
        }
    for (int i = 0; i < packer->piece_count; i++)
        packer->size_counts[packer->pieces[i].size] = 0;
    packer->piece_count = 0;
}

/* Ends a piece. One that is a unit or more, as only at the first reach, closes units at once. */
static void add_piece(struct packer *packer, struct piece piece)
{
    for (; piece.size >= packer->size; packer->unit_count++) {
        take(packer, &piece, packer->size);
        if (piece.size < packer->size)
            packer->size_counts[piece.size]--;
    }
    if (piece.size)
        packer->pieces[packer->piece_count++] = piece;
}

/* Packs the clusters that gaps of up to `reach` join. Shorter gaps join their pieces. */
static void pack_clusters(struct packer *packer, int reach)
{
    struct piece piece = {0};
    for (int item = 0; item < packer->count; item++) {
        piece.size += packer->unit_of[item] == OPEN;
        int gap = item + 1 < packer->count ? packer->gaps[item + 1] : INT_MAX;
        if (gap < reach)
            continue;
        add_piece(packer, piece);
        piece = (struct piece){.first = item + 1};
        if (gap > reach)
            close_units(packer);
    }
}

static int compare_items(const void *left, const void *right, void *keys)
{
    int a = *(const int *)left, b = *(const int *)right;
    int difference = ((int *)keys)[a] - ((int *)keys)[b];
    return difference ? difference : a - b;
}

/* Lists the items unit by unit. A unit goes where its middle item was, but item 0's goes first. */
static void sort_items(struct packer *packer, int *items)
{
    for (int item = 0; item < packer->count; item++)
        items[item] = item;
    qsort_r(items, packer->count, sizeof *items, compare_items, packer->unit_of);
    for (int i = 0; i < packer->count; i++) {
        const int *unit = items + i - i % packer->size;
        packer->unit_of[items[i]] = unit[0] ? unit[packer->size / 2] : 0;
    }
    qsort_r(items, packer->count, sizeof *items, compare_items, packer->unit_of);
}

/* An item is `width` consecutive hosts. `items` and `copy` are room to work in. */
static void pack_level(const struct plan *plan, struct packer *packer, int width, int *hosts,
                       int *items, int *copy)
{
    for (int item = 0; item < packer->count; item++) {
        const int *middle = &hosts[item * width + width / 2];
        packer->unit_of[item] = OPEN;
        if (item)
            packer->gaps[item] =
                locate_distance(plan, &plan->hosts[*middle], &plan->hosts[middle[-width]]);
    }
    /* At the first reach each item is a piece, which would make the search for pieces quadratic. */
    int nearest = INT_MAX, farthest = 0;
    for (int item = 1; item < packer->count; item++) {
        nearest = MIN(nearest, packer->gaps[item]);
        farthest = MAX(farthest, packer->gaps[item]);
    }
    for (int reach = nearest + 1; reach <= farthest + 1; reach++)
        pack_clusters(packer, reach);
    sort_items(packer, items);
    memcpy(copy, hosts, plan->host_count * sizeof *hosts);
    for (int i = 0; i < packer->count; i++)
        memcpy(hosts + i * width, copy + items[i] * width, width * sizeof *hosts);
}

int pack_units(const struct plan *plan, const struct graph *graph, int *hosts)
{
    size_t count = plan->host_count;
    int *numbers = calloc(5 * count, sizeof *numbers);
    struct piece *pieces = calloc(count, sizeof *pieces);
    int result = numbers && pieces ? 0 : -1;
    for (int level = 0, width = 1; result == 0 && level < graph->unit_count - 1; level++) {
        struct packer packer = {.count = plan->host_count / width,
                                .size = graph->units[level] / width,
                                .gaps = numbers,
                                .unit_of = numbers + count,
                                .size_counts = numbers + 2 * count,
                                .pieces = pieces};
        pack_level(plan, &packer, width, hosts, numbers + 3 * count, numbers + 4 * count);
        width = graph->units[level];
    }
    free(numbers);
    free(pieces);
    return result;
}
