/* The contestant that is only a TCP socket between two ranks of srun. It can move data, and polls
 * as the others do. */
#ifndef TESTS_PERF_PEERS_BARE_SOCKET_H
#define TESTS_PERF_PEERS_BARE_SOCKET_H

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>

#define PORT 29517
#define CONNECT_TRIES 1000

static int stream = -1, own_rank;

static void must(bool done)
{
    if (done)
        return;
    perror("socket");
    exit(1);
}

static void library_open(int *rank, int *ranks)
{
    struct sockaddr_in first = {.sin_family = AF_INET, .sin_port = htons(PORT)};
    const char *address = getenv("FIRST_RANK_ADDRESS"), *number = getenv("SLURM_PROCID");
    must(address && number && inet_pton(AF_INET, address, &first.sin_addr) == 1);
    *rank = own_rank = (int)strtol(number, NULL, 10);
    *ranks = 2;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (own_rank == 0) {
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        must(bind(fd, (struct sockaddr *)&first, sizeof first) == 0 && listen(fd, 1) == 0);
        stream = accept(fd, NULL, NULL);
    } else {
        for (int tries = 0; connect(fd, (struct sockaddr *)&first, sizeof first) < 0; usleep(10000))
            must(++tries < CONNECT_TRIES);
        stream = fd;
    }
    must(setsockopt(stream, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
}

static void library_close(void)
{
    close(stream);
}

static size_t moved(ssize_t result)
{
    must(result > 0 || (result < 0 && errno == EAGAIN));
    return result < 0 ? 0 : (size_t)result;
}

static void exchange(const void *out, size_t out_bytes, void *in, size_t in_bytes)
{
    for (size_t sent = 0, got = 0; sent < out_bytes || got < in_bytes;) {
        if (sent < out_bytes)
            sent += moved(send(stream, (const char *)out + sent, out_bytes - sent, MSG_DONTWAIT));
        if (got < in_bytes)
            got += moved(recv(stream, (char *)in + got, in_bytes - got, MSG_DONTWAIT));
    }
}

static int64_t library_max(int64_t value)
{
    int64_t theirs = 0;
    exchange(&value, sizeof value, &theirs, sizeof theirs);
    return value > theirs ? value : theirs;
}

static void library_run(enum operation operation, float *in, float *out, size_t count, size_t part)
{
    size_t bytes = (operation == BROADCAST ? count : part) * sizeof *in;
    must(operation == BROADCAST || operation == ALLGATHER);
    if (operation == BROADCAST) {
        exchange(in, own_rank ? 0 : bytes, in, own_rank ? bytes : 0);
        return;
    }
    exchange(in, bytes, out + !own_rank * part, bytes);
    memcpy(out + own_rank * part, in, bytes);
}

#endif
