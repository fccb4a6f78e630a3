/* The part of the plan that a task is given. */
#include "topo/base/seat.h"

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct seat seat;
    char *text = fuzz_text(data, size);
    if (seat_decode(&seat, text, NULL) == 0) {
        assert(seat.rail_count <= MAX_RAILS);
        free(seat_encode(&seat));
    }
    free(text);
    return 0;
}
