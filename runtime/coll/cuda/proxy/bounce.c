#include "runtime/coll/cuda/proxy/bounce.h"

#include "topo/base/array.h"

#define SMALLEST_BOUNCE 4096

/* A few sizes per power of two: messages of similar length share bounces, and little is wasted. */
static size_t size_class(size_t bytes)
{
    size_t step = SMALLEST_BOUNCE;
    while (step < bytes / 4)
        step *= 2;
    return roundup(MAX(bytes, 1), step);
}

struct bounce_buffer *bounce_take(struct bounce_buffer **all, size_t bytes, struct error *error)
{
    size_t capacity = size_class(bytes);
    struct bounce_buffer *bounce = *all;
    while (bounce && (bounce->capacity != capacity || atomic_load(&bounce->busy)))
        bounce = bounce->next;
    if (!bounce) {
        if (!(bounce = calloc(1, sizeof *bounce))) {
            error_format(error, "out of memory");
            return NULL;
        }
        if (!(bounce->handshake = gpu_pin(sizeof *bounce->handshake + capacity, error))) {
            free(bounce);
            return NULL;
        }
        bounce->data = (char *)(bounce->handshake + 1);
        bounce->capacity = capacity;
        bounce->next = *all;
        *all = bounce;
    }
    atomic_store(&bounce->handshake->posted, 0);
    atomic_store(&bounce->handshake->released, 0);
    atomic_store(&bounce->busy, true);
    return bounce;
}

void bounce_destroy_all(struct bounce_buffer *all)
{
    for (struct bounce_buffer *next; all; all = next) {
        next = all->next;
        driver.cuMemFreeHost(all->handshake);
        free(all);
    }
}
