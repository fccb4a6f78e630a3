/* Dragonflies have no core: their groups, which become pods, are joined by global links. In a
 * dragonfly+ those run between spines. In a plain one every switch is a leaf and a group is a
 * clique, so the two ends of a local link have many more neighbours in common than a global one's.
 */
#include "topo/fabric/derive/derive.h"

struct search {
    struct fabric *fabric;
    int *common; /* neighbours of both ends, by link; -1 for a further cable between the two */
    int *most;   /* the greatest of those, by switch */
    int *sets;
    int *sizes, *pairs; /* by set: its switches, and how many pairs of them are cabled */
};

static bool is_counted(const struct fabric *fabric, int index)
{
    return !fabric->switches[index].storage && fabric->switches[index].link_count > 0;
}

/* Sets marks[] of the neighbours of `from` to `mark`. Returns how many were `counted`. */
static int mark_neighbours(const struct fabric *fabric, int from, int marks[], int counted,
                           int mark)
{
    int count = 0;
    for (int i = 0; i < fabric->switches[from].link_count; i++) {
        int *at = &marks[fabric_neighbour(fabric, from, i)];
        if (*at == counted) {
            *at = mark;
            count++;
        }
    }
    return count;
}

/* `marks` and `seen` are all 0, by switch. */
static void count_common(struct search *search, int marks[], int seen[])
{
    const struct fabric *fabric = search->fabric;
    for (int from = 0; from < fabric->switch_count; from++) {
        const struct fabric_switch *at = &fabric->switches[from];
        mark_neighbours(fabric, from, marks, 0, 1);
        for (int i = 0; i < at->link_count && is_counted(fabric, from); i++) {
            int other = fabric_neighbour(fabric, from, i);
            if (other < from || seen[other] == from + 1 || !is_counted(fabric, other))
                continue;
            seen[other] = from + 1;
            int common = mark_neighbours(fabric, other, marks, 1, 2);
            mark_neighbours(fabric, other, marks, 2, 1);
            search->common[fabric->switch_links[at->first_link + i]] = common;
            search->most[from] = MAX(search->most[from], common);
            search->most[other] = MAX(search->most[other], common);
        }
        mark_neighbours(fabric, from, marks, 1, 0);
    }
}

/* Takes a link for local if it has `sixths` of the most common neighbours that its ends have with
 * any switch. Returns whether that puts nearly all switches in several groups, each nearly a
 * clique. */
static bool try_groups(struct search *search, int sixths)
{
    const struct fabric *fabric = search->fabric;
    int *sets = search->sets, groups = 0, grouped = 0, counted = 0;
    for (int i = 0; i < fabric->switch_count; i++) {
        sets[i] = -1;
        search->sizes[i] = search->pairs[i] = 0;
    }
    for (int i = 0; i < fabric->link_count; i++) {
        const int *ends = fabric->links[i].ends;
        if (search->common[i] > 0 &&
            6 * search->common[i] >= sixths * MAX(search->most[ends[0]], search->most[ends[1]]))
            sets_join(sets, ends[0], ends[1]);
    }
    for (int i = 0; i < fabric->link_count; i++) {
        int set = sets_find(sets, fabric->links[i].ends[0]);
        search->pairs[set] +=
            search->common[i] >= 0 && set == sets_find(sets, fabric->links[i].ends[1]);
    }
    for (int i = 0; i < fabric->switch_count; i++) {
        search->sizes[sets_find(sets, i)]++;
        counted += is_counted(fabric, i);
    }
    for (int i = 0; i < fabric->switch_count; i++) {
        double size = search->sizes[i];
        if (size >= 3 && search->pairs[i] >= 0.75 * size * (size - 1) / 2) {
            groups++;
            grouped += search->sizes[i];
        }
    }
    return groups > 1 && 8 * grouped >= 7 * counted;
}

static void find_cliques(struct search *search)
{
    static const int sixths[] = {3, 4, 6};
    struct fabric *fabric = search->fabric;
    count_common(search, search->sizes, search->pairs);
    size_t tried = 0;
    while (tried < ARRAY_LENGTH(sixths) && !try_groups(search, sixths[tried]))
        tried++;
    if (tried == ARRAY_LENGTH(sixths))
        return;
    for (int i = 0; i < fabric->switch_count; i++)
        if (is_counted(fabric, i))
            fabric->switches[i].level = 0;
    for (int i = 0; i < fabric->link_count; i++) {
        const int *ends = fabric->links[i].ends;
        fabric->links[i].global =
            is_counted(fabric, ends[0]) && is_counted(fabric, ends[1]) &&
            sets_find(search->sets, ends[0]) != sets_find(search->sets, ends[1]);
    }
}

/* In a tree, nearly every cable has an end without hosts. */
static bool may_be_plain_dragonfly(const struct fabric *fabric)
{
    int between_hosts = 0;
    for (int i = 0; i < fabric->link_count; i++)
        between_hosts += fabric->switches[fabric->links[i].ends[0]].host_ports > 0 &&
                         fabric->switches[fabric->links[i].ends[1]].host_ports > 0;
    return fabric->cabled && 4 * between_hosts > fabric->link_count;
}

int derive_global_links(struct fabric *fabric)
{
    for (int i = 0; i < fabric->link_count; i++) {
        const int *ends = fabric->links[i].ends;
        int level = fabric->switches[ends[0]].level;
        fabric->links[i].global =
            fabric->cabled && level == 1 && fabric->switches[ends[1]].level == 1;
    }
    if (!may_be_plain_dragonfly(fabric))
        return 0;
    size_t count = fabric->switch_count;
    int *numbers = calloc(4 * count, sizeof *numbers),
        *common = ints_create(fabric->link_count, -1);
    int result = numbers && common ? 0 : -1;
    if (result == 0)
        find_cliques(&(struct search){fabric, common, numbers, numbers + count, numbers + 2 * count,
                                      numbers + 3 * count});
    free(numbers);
    free(common);
    return result;
}

void derive_shape(struct fabric *fabric)
{
    int global = 0, to_core = 0, level = 0;
    for (int i = 0; i < fabric->link_count; i++) {
        const struct fabric_link *link = &fabric->links[i];
        int top = MAX(fabric->switches[link->ends[0]].level, fabric->switches[link->ends[1]].level);
        global += link->global;
        to_core += top > 1;
        level = link->global ? top : level;
    }
    if (fabric->tier_count > 2 && global > to_core)
        fabric->shape = level == 0 ? FABRIC_DRAGONFLY : FABRIC_DRAGONFLY_PLUS;
}
