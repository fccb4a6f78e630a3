/* Usage: stream BYTES COUNT
 * Moves COUNT buffers from rank 0 to rank 1 in each of four ways, and prints "WAY MiB/s". */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "colltopo.h"
#include "topo/base/clock.h"

struct stream {
    ct_group *group;
    char *buffer;
    size_t bytes;
    long count;
};

static void check(ct_status status)
{
    if (status != CT_OK) {
        fprintf(stderr, "stream: %s\n", ct_last_error());
        exit(1);
    }
}

static ct_status move(const struct stream *stream, bool collective)
{
    if (collective)
        return ct_broadcast(stream->group, stream->buffer, stream->bytes, CT_UINT8, 0, NULL);
    if (ct_group_rank(stream->group) == 0)
        return ct_send(stream->group, stream->buffer, stream->bytes, CT_UINT8, 1, NULL);
    return ct_recv(stream->group, stream->buffer, stream->bytes, CT_UINT8, 0, NULL);
}

static void measure(const struct stream *stream, bool collective, const char *way)
{
    check(move(stream, collective));
    check(ct_barrier(stream->group, NULL));
    int64_t start = clock_now();
    for (long i = 0; i < stream->count; i++)
        check(move(stream, collective));
    check(ct_barrier(stream->group, NULL));
    double seconds = (double)(clock_now() - start) / SECOND;
    if (ct_group_rank(stream->group) == 1)
        printf("%s %.2f\n", way, (double)stream->bytes * stream->count / (1 << 20) / seconds);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    struct stream stream = {.bytes = strtoul(argv[1], NULL, 10),
                            .count = strtol(argv[2], NULL, 10)};
    stream.buffer = malloc(stream.bytes);
    memset(stream.buffer, 1, stream.bytes);
    check(ct_group_join(&stream.group));
    measure(&stream, true, "broadcast");
    measure(&stream, false, "send");
    check(ct_register(stream.group, stream.buffer, stream.bytes));
    measure(&stream, true, "broadcast-registered");
    measure(&stream, false, "send-registered");
    check(ct_deregister(stream.group, stream.buffer));
    ct_group_destroy(stream.group);
    free(stream.buffer);
    return 0;
}
