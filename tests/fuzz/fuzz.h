/* A target is NAME.c in this folder, with its seeds in seeds/NAME; the suite finds both. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input with a NUL after it, to be freed. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    char *text = calloc(size + 1, 1);
    assert(text);
    return memcpy(text, data, size);
}

/* A socket from which the input comes, and then the end. */
static inline int fuzz_socket(const void *data, size_t size)
{
    int ends[2];
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    assert(write(ends[1], data, size) == (ssize_t)size);
    close(ends[1]);
    return ends[0];
}

/* For input that is a series of messages, each with two bytes in front: a free one, and its length
 * in words of four bytes. */
struct messages {
    const uint8_t *next, *end;
    uint8_t choice;
    size_t bytes;
    _Alignas(16) char data[4 * UINT8_MAX];
};

static inline bool messages_take(struct messages *input)
{
    if (input->end - input->next < 2)
        return false;
    size_t left = input->end - input->next - 2, wanted = 4 * (size_t)input->next[1];
    input->choice = input->next[0];
    input->bytes = wanted < left ? wanted : left;
    memcpy(input->data, input->next + 2, input->bytes);
    input->next += 2 + input->bytes;
    return true;
}

#endif
