#include "runtime/coll/cuda/options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BUFFER_VARIABLE "COLL_TOPO_CUDA_BUFFER"
#define DEFAULT_SLOT ((size_t)32 << 20)
#define SMALLEST_SLOT ((size_t)16 << 10)
#define LARGEST_SLOT ((size_t)1 << 30)

static int read_switch(const char *name, bool *value, struct error *error)
{
    const char *text = getenv(name);
    if (!text || !*text)
        return 0;
    if (strcmp(text, "0") != 0 && strcmp(text, "1") != 0)
        return error_set(error, "%s is \"%s\", but must be 0 or 1", name, text);
    *value = *text == '1';
    return 0;
}

static int read_slot(size_t *bytes, struct error *error)
{
    static const char units[] = "KMG";
    const char *text = getenv(BUFFER_VARIABLE);
    if (!text || !*text)
        return 0;
    char *end;
    double value = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        value *= 1 << 10 * (unit - units + 1);
        end++;
    }
    if (*end || !(value >= SMALLEST_SLOT && value <= LARGEST_SLOT))
        return error_set(error, "%s is \"%s\", but must be a size from 16K to 1G, such as 64M",
                         BUFFER_VARIABLE, text);
    *bytes = (size_t)value;
    return 0;
}

int device_options_read(struct device_options *options, struct error *error)
{
    *options = (struct device_options){.slot_bytes = DEFAULT_SLOT, .peers = true, .rdma = true};
    if (read_slot(&options->slot_bytes, error) ||
        read_switch("COLL_TOPO_CUDA_PEERS", &options->peers, error) ||
        read_switch("COLL_TOPO_CUDA_NVLS", &options->nvls, error))
        return -1;
    return read_switch("COLL_TOPO_CUDA_RDMA", &options->rdma, error);
}
