#include "runtime/cuda/relay/parcel.h"

#include "topo/base/array.h"

#define SMALLEST_PARCEL 4096

/* A few sizes per power of two: messages of similar length share parcels, and little is wasted. */
static size_t size_class(size_t bytes)
{
    size_t step = SMALLEST_PARCEL;
    while (step < bytes / 4)
        step *= 2;
    return roundup(MAX(bytes, 1), step);
}

struct parcel *parcel_take(struct parcel **all, size_t bytes, struct error *error)
{
    size_t capacity = size_class(bytes);
    struct parcel *parcel = *all;
    while (parcel && (parcel->capacity != capacity || atomic_load(&parcel->busy)))
        parcel = parcel->next;
    if (!parcel) {
        if (!(parcel = calloc(1, sizeof *parcel))) {
            error_format(error, "out of memory");
            return NULL;
        }
        if (!(parcel->handshake = gpu_pin(sizeof *parcel->handshake + capacity, error))) {
            free(parcel);
            return NULL;
        }
        parcel->data = (char *)(parcel->handshake + 1);
        parcel->capacity = capacity;
        parcel->next = *all;
        *all = parcel;
    }
    atomic_store(&parcel->handshake->posted, 0);
    atomic_store(&parcel->handshake->released, 0);
    atomic_store(&parcel->busy, true);
    return parcel;
}

void parcels_destroy(struct parcel *all)
{
    for (struct parcel *next; all; all = next) {
        next = all->next;
        driver.cuMemFreeHost(all->handshake);
        free(all);
    }
}
