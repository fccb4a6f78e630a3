/* What ranks read from each other. The first byte picks the reader. */
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/membership/heartbeat/notice.h"
#include "runtime/transport/tcp/outlet.h"
#include "runtime/transport/tcp/receiver.h"
#include "tests/fuzz/fuzz.h"

#define RANKS 3

static int stream_of(const uint8_t *data, size_t size)
{
    int ends[2];
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    assert(write(ends[1], data, size) == (ssize_t)size);
    close(ends[1]);
    return ends[0];
}

static void read_pulses(const uint8_t *data, size_t size)
{
    struct pulse_wire wire = {.fd = stream_of(data, size)};
    while (pulse_read(&wire, RANKS) == PULSE_READ) {
        assert(wire.incoming.rank < RANKS);
        assert(strlen(wire.incoming.reason.text) <= wire.incoming.text_length);
        assert(strlen(signature_describe(&wire.incoming.latest).text) > 0);
    }
    close(wire.fd);
}

static void read_fragments(const uint8_t *data, size_t size)
{
    struct tcp_context context = {.rail_count = 2};
    struct receiver *receiver = receiver_create(&context);
    receiver_adopt(receiver, &(struct connection){.fd = stream_of(data, size / 2)});
    receiver_adopt(receiver,
                   &(struct connection){.fd = stream_of(data + size / 2, size / 2), .route = 1});
    char room[100];
    static char copy[SLAB_SIZE];
    for (int turn = 0; turn < 40; turn++) {
        const struct fragment *fragment = receiver_peek(receiver, room, sizeof room);
        if (!fragment)
            continue;
        memcpy(copy, fragment->data, fragment->bytes);
        receiver_release(receiver);
    }
    receiver_destroy(receiver);
    while (context.slabs.free)
        free(slab_take(&context.slabs, NULL));
}

static void read_acknowledgements(const uint8_t *data, size_t size)
{
    struct outlet outlet = {.fd = stream_of(data, size)};
    for (uint64_t number = 0; outlet_read(&outlet, &number) == 0;)
        assert(outlet.reply_length < sizeof outlet.reply);
    outlet_close(&outlet);
}

/* The input is laid over sound cards, or it would never get past their first field. */
static void read_cards(const uint8_t *data, size_t size)
{
    static struct card sound;
    struct seat seat = {.host = "n1"};
    if (!sound.protocol)
        card_init(&sound, &seat, "lo");
    struct card cards[RANKS] = {sound, sound, sound};
    cards[1].machine++;
    for (size_t at = 0; at + 3 <= size; at += 3)
        ((uint8_t *)cards)[(data[at] << 8 | data[at + 1]) % sizeof cards] = data[at + 2];
    struct roster *roster = roster_create(cards, 0, RANKS, &seat, NULL);
    for (int rank = 0; roster && rank < RANKS; rank++) {
        assert(strlen(roster_describe(roster, rank).text) > 0);
        for (int rail = 0; rail < MAX_RAILS; rail++)
            assert(!roster_rail(roster, rank, rail) ||
                   strlen(roster_rail(roster, rank, rail)->name) < IF_NAMESIZE);
    }
    roster_destroy(roster);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const readers[])(const uint8_t *, size_t) = {read_pulses, read_fragments,
                                                               read_acknowledgements, read_cards};
    if (size > 0)
        readers[data[0] % 4](data + 1, size - 1);
    return 0;
}
