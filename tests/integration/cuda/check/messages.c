/* Sends and receives. */
#include <stdlib.h>

#include "tests/integration/cuda/check/check.h"
#include "topo/base/array.h"

void expect_words(const uint32_t *words, size_t count, uint32_t value)
{
    for (size_t i = 0; i < count; i++)
        if (words[i] != value + (value >> 31) * i)
            rank_fail(__FILE__, __LINE__, "wrong result: word %zu of a message", i);
}

static ct_options on_stream(const struct rank *rank)
{
    return (ct_options){.memory = CT_CUDA_MEMORY, .stream = rank->stream};
}

/* With the top bit set, expect_words() wants the words to count up. */
static uint32_t first_word(int from, int to, size_t number)
{
    return 1U << 31 | from << 27 | to << 23 | (uint32_t)number << 20;
}

static ct_message prepare(struct rank *rank, int peer, bool sending, size_t number, size_t count)
{
    uint32_t *words = pinned_take(count * sizeof *words);
    for (size_t i = 0; i < count; i++)
        words[i] = sending ? first_word(rank->rank, peer, number) + i : 0;
    return (ct_message){words, count, CT_UINT32, peer, sending};
}

static void expect_message(const struct rank *rank, const ct_message *message, size_t number)
{
    if (!message->sending)
        expect_words(message->buffer, message->count,
                     first_word(message->peer, rank->rank, number));
}

static ct_status pass(struct rank *rank, const ct_message *message, ct_options options)
{
    return message->sending ? ct_send(rank->group, message->buffer, message->count, message->type,
                                      message->peer, &options)
                            : ct_recv(rank->group, message->buffer, message->count, message->type,
                                      message->peer, &options);
}

/* Every rank with every rank, itself too. All receives come first, and outgrow any buffer. */
static void pass_in_one_batch(struct rank *rank)
{
    static const size_t counts[] = {150001, 0, 1, 5000};
    ct_message batch[2 * MAX_RANKS * ARRAY_LENGTH(counts)];
    ct_options options = on_stream(rank);
    ct_request *request;
    size_t length = 0;
    for (int i = 0; i < 2 * rank->size; i++)
        for (size_t n = 0; n < ARRAY_LENGTH(counts); n++)
            batch[length++] = prepare(rank, i % rank->size, i >= rank->size, n, counts[n]);
    options.request = &request;
    CT(ct_batch(rank->group, batch, length, &options));
    CT(ct_wait(request));
    for (size_t i = 0; i < length; i++)
        expect_message(rank, &batch[i], i % ARRAY_LENGTH(counts));
}

/* The longest batch, with more pieces than the proxy's queue holds. */
void test_many_messages(struct rank *rank)
{
    enum {
        MOST = 960
    };
    static ct_message batch[MOST + 1];
    ct_options options = on_stream(rank);
    warm_up(rank);
    for (size_t i = 0; i <= MOST; i++)
        batch[i] = prepare(rank, !rank->rank, i % 2, i / 2 % 8, 1 + i / 2);
    expect_error(ct_batch(rank->group, batch, MOST + 1, &options), CT_ERROR_ARGUMENT,
                 "at most 960");
    for (int turn = 0; turn < 2; turn++)
        CT(ct_batch(rank->group, batch, MOST, &options));
    CU(cuStreamSynchronize(rank->stream));
    for (size_t i = 0; i < MOST; i++)
        expect_message(rank, &batch[i], i / 2 % 8);
}

/* Before the group's set-up, across it, and after it. A small send does not wait for its receive.
 */
void test_messages(struct rank *rank)
{
    int next = (rank->rank + 1) % rank->size, previous = (rank->rank + rank->size - 1) % rank->size;
    ct_options options = on_stream(rank);
    ct_message out[] = {prepare(rank, next, true, 0, 100), prepare(rank, next, true, 1, 100),
                        prepare(rank, next, true, 2, 100)};
    ct_message in[] = {prepare(rank, previous, false, 0, 100),
                       prepare(rank, previous, false, 1, 100),
                       prepare(rank, previous, false, 2, 100)};
    if (!rank->is_thread) { /* another thread's first call would wait for these kernels */
        CT(pass(rank, &out[0], options));
        CT(pass(rank, &out[1], options));
        CT(pass(rank, &in[0], options));
    }
    CT(ct_barrier(rank->group, &options));
    if (!rank->is_thread) {
        CT(pass(rank, &in[1], options));
        CT(ct_batch(rank->group, (ct_message[]){in[2], out[2]}, 2, &options));
        CU(cuStreamSynchronize(rank->stream));
        for (size_t i = 0; i < ARRAY_LENGTH(in); i++)
            expect_message(rank, &in[i], i);
    }
    pass_in_one_batch(rank);
}

/* A receive that waits on one stream holds up no send on another. Two sends keep their order. */
void test_messages_on_streams(struct rank *rank)
{
    int next = (rank->rank + 1) % rank->size, previous = (rank->rank + rank->size - 1) % rank->size;
    ct_options streams[3] = {on_stream(rank), on_stream(rank), on_stream(rank)};
    ct_message in[] = {prepare(rank, previous, false, 0, 150000),
                       prepare(rank, previous, false, 1, 7)};
    ct_message out[] = {prepare(rank, next, true, 0, 150000), prepare(rank, next, true, 1, 7)};
    CT(ct_barrier(rank->group, &streams[0]));
    for (int i = 0; i < 2; i++) {
        CU(cuStreamCreate((CUstream *)&streams[1 + i].stream, CU_STREAM_NON_BLOCKING));
        CT(pass(rank, &in[i], streams[0]));
    }
    for (int i = 0; i < 2; i++)
        CT(pass(rank, &out[i], streams[1 + i]));
    CU(cuCtxSynchronize());
    for (size_t i = 0; i < ARRAY_LENGTH(in); i++)
        expect_message(rank, &in[i], i);
}

static ct_status outcome_of(struct rank *rank, ct_message message)
{
    ct_options options = on_stream(rank);
    ct_request *request;
    options.request = &request;
    ct_status status = pass(rank, &message, options);
    return status == CT_OK ? ct_wait(request) : status;
}

void test_message_of_another_size(struct rank *rank)
{
    warm_up(rank);
    ct_status status = outcome_of(rank, prepare(rank, !rank->rank, !rank->rank, 0, 3 + rank->rank));
    if (rank->rank == 1)
        expect_error(status, CT_ERROR_MISMATCH, "3 x uint32");
    CU(cuStreamSynchronize(rank->stream));
    ranks_meet();
}

/* What was sent before still arrives. */
void test_sender_leaves(struct rank *rank)
{
    warm_up(rank);
    ct_message message = prepare(rank, !rank->rank, !rank->rank, 0, 100);
    if (rank->rank == 0) {
        CT(outcome_of(rank, message));
        ct_group_destroy(rank->group);
        rank->group = NULL;
    }
    ranks_meet();
    if (rank->rank == 1) {
        CT(outcome_of(rank, message));
        expect_message(rank, &message, 0);
        expect_error(outcome_of(rank, message), CT_ERROR_PEER, "rank 0 (n0) is gone");
    }
}
