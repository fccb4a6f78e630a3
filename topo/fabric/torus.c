#include "topo/fabric/torus.h"

#include <stdio.h>

#include "topo/hostlist.h"

int torus_size(const int dims[TORUS_DIMS])
{
    int size = 1;
    for (int i = 0; i < TORUS_DIMS; i++) {
        if (dims[i] < 1 || dims[i] > HOSTLIST_MAX_HOSTS / size)
            return 0;
        size *= dims[i];
    }
    return size;
}

int torus_path_index(const int dims[TORUS_DIMS], int cell)
{
    int at[TORUS_DIMS] = {cell % dims[0], cell / dims[0] % dims[1], cell / dims[0] / dims[1]};
    int first = 0, index = 0;
    /* The path closes into a cycle if its slowest axis has an even length. */
    while (first < TORUS_DIMS - 1 && dims[first] % 2)
        first++;
    /* Every other row, and every other plane, is walked backwards. */
    for (int step = 0; step < TORUS_DIMS; step++) {
        int i = (first + step) % TORUS_DIMS;
        index = index * dims[i] + (index % 2 ? dims[i] - 1 - at[i] : at[i]);
    }
    return index;
}

struct torus_text torus_name(const int dims[TORUS_DIMS])
{
    struct torus_text name;
    if (torus_is_ring(dims))
        snprintf(name.text, sizeof name.text, "ring of %d", dims[0]);
    else
        snprintf(name.text, sizeof name.text, "%dx%dx%d torus", dims[0], dims[1], dims[2]);
    return name;
}
