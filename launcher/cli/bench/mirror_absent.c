/* The build without the CUDA toolkit. */
#include "launcher/cli/bench/mirror.h"

int mirror_wait(struct error *error)
{
    return error_set(error, "coll-topo was built without the CUDA toolkit");
}

char *mirror_create(int gpu, size_t bytes, struct error *error)
{
    (void)gpu, (void)bytes;
    mirror_wait(error);
    return NULL;
}

void mirror_destroy(char *mirror)
{
    (void)mirror;
}

int mirror_upload(char *device, const void *host, size_t bytes, struct error *error)
{
    (void)device, (void)host, (void)bytes;
    return mirror_wait(error);
}

int mirror_download(void *host, const char *device, size_t bytes, struct error *error)
{
    (void)host, (void)device, (void)bytes;
    return mirror_wait(error);
}
