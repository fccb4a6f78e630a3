/* The kernels; arguments.h says what each does. Only `barrier` waits, and it is a single block, so
 * a late peer costs one multiprocessor. Another compiler must first supply what machine.cuh does.
 */
#ifdef __CUDACC__
#include "runtime/coll/cuda/kernels/machine.cuh"
#endif
#include "runtime/coll/cuda/kernels/arithmetic.cuh"

#define LOADS_IN_FLIGHT 8
#define TREE_LEVELS 4 /* above those loads */
static_assert(LOADS_IN_FLIGHT << TREE_LEVELS >= MAX_DOMAIN, "the tree holds a whole domain");

/* The abort flag lies across PCIe, so a barrier reads it only now and then. */
#define POLLS_PER_ABORT_CHECK 64

INLINE uint64_t thread_index()
{
    return uint64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

INLINE uint64_t thread_count()
{
    return uint64_t{gridDim.x} * blockDim.x;
}

/* ---- Vectors at any address, cut off after `bytes` ---- */

struct Bytes {
    uint8_t byte[VECTOR_BYTES];
};

SHARED_CODE Vector load_bytes(uint64_t address, uint64_t bytes)
{
    Bytes value{};
    UNROLL
    for (unsigned i = 0; i < VECTOR_BYTES; i++)
        if (i < bytes)
            value.byte[i] = global<uint8_t>(address + i);
    return same_bits<Vector>(value);
}

SHARED_CODE void store_bytes(uint64_t address, Vector vector, uint64_t bytes)
{
    Bytes value = same_bits<Bytes>(vector);
    UNROLL
    for (unsigned i = 0; i < VECTOR_BYTES; i++)
        if (i < bytes)
            global<uint8_t>(address + i) = value.byte[i];
}

INLINE bool is_whole(uint64_t address, uint64_t bytes)
{
    return address % VECTOR_BYTES == 0 && bytes >= VECTOR_BYTES;
}

INLINE Vector load(uint64_t address, uint64_t bytes)
{
    return is_whole(address, bytes) ? global<Vector>(address) : load_bytes(address, bytes);
}

INLINE void store(uint64_t address, Vector value, uint64_t bytes)
{
    if (is_whole(address, bytes))
        global<Vector>(address) = value;
    else
        store_bytes(address, value, bytes);
}

/* ---- Moving ---- */

/* Neighbouring threads take neighbouring units, and each has several loads in flight. */
template <class Unit> INLINE void copy(const piece &piece)
{
    uint64_t step = thread_count() * sizeof(Unit);
    uint64_t end = piece.bytes / sizeof(Unit) * sizeof(Unit);
    for (uint64_t at = thread_index() * sizeof(Unit); at < end; at += COPY_UNROLL * step) {
        Unit units[COPY_UNROLL] = {};
        UNROLL
        for (int i = 0; i < COPY_UNROLL; i++)
            if (at + i * step < end)
                units[i] = global<Unit>(piece.from + at + i * step);
        UNROLL
        for (int i = 0; i < COPY_UNROLL; i++)
            if (at + i * step < end)
                global<Unit>(piece.to + at + i * step) = units[i];
    }
    if (uint64_t at = end + thread_index(); at < piece.bytes)
        global<uint8_t>(piece.to + at) = global<uint8_t>(piece.from + at);
}

INLINE void rescale(const move_arguments &arguments, const piece &piece)
{
    uint64_t step = thread_count() * VECTOR_BYTES;
    for (uint64_t at = thread_index() * VECTOR_BYTES; at < piece.bytes; at += step) {
        Vector value = load(piece.from + at, piece.bytes - at);
        value = arguments.scales ? multiply(value, arguments.type, arguments.factor)
                                 : divide(value, arguments.type, arguments.divisor);
        store(piece.to + at, value, piece.bytes - at);
    }
}

KERNEL(move, move_arguments)
{
    if (global<uint32_t>(arguments.stopped))
        return;
    const piece &piece = arguments.pieces[blockIdx.y];
    uint64_t alignment = piece.to | piece.from;
    if (arguments.scales || arguments.divisor != 0)
        rescale(arguments, piece);
    else if (alignment % sizeof(Vector) == 0)
        copy<Vector>(piece);
    else if (alignment % sizeof(uint32_t) == 0)
        copy<uint32_t>(piece);
    else
        copy<uint8_t>(piece);
}

/* ---- Reducing ---- */

/* The subtree of the sources from `first`. All loads are issued before any is needed. */
INLINE Vector reduce_leaves(const reduce_arguments &arguments, int first, uint64_t at)
{
    int count = arguments.count - first;
    Vector values[LOADS_IN_FLIGHT] = {};
    UNROLL
    for (int i = 0; i < LOADS_IN_FLIGHT; i++)
        if (i < count)
            values[i] = global<Vector>(arguments.from[first + i] + at);
    UNROLL
    for (int span = 1; span < LOADS_IN_FLIGHT; span *= 2) {
        UNROLL
        for (int i = 0; i < LOADS_IN_FLIGHT; i += 2 * span)
            if (i + span < count)
                values[i] = combine(values[i], values[i + span], arguments.type, arguments.op);
    }
    return values[0];
}

/* Subtrees merge as the digits of a binary counter carry, and after the last one all that are left.
 */
INLINE Vector reduce_tree(const reduce_arguments &arguments, uint64_t at)
{
    Vector waiting[TREE_LEVELS];
    int depth = 0;
    for (int subtree = 0;; subtree++) {
        Vector value = reduce_leaves(arguments, subtree * LOADS_IN_FLIGHT, at);
        bool last = (subtree + 1) * LOADS_IN_FLIGHT >= arguments.count;
        for (int carry = subtree; depth > 0 && (last || carry % 2 == 1); carry /= 2)
            value = combine(waiting[--depth], value, arguments.type, arguments.op);
        if (last)
            return value;
        waiting[depth++] = value;
    }
}

KERNEL(reduce, reduce_arguments)
{
    if (global<uint32_t>(arguments.stopped))
        return;
    uint64_t step = thread_count() * VECTOR_BYTES;
    for (uint64_t at = thread_index() * VECTOR_BYTES; at < arguments.bytes; at += step) {
        Vector value = reduce_tree(arguments, at);
        if (arguments.divisor != 0)
            value = divide(value, arguments.type, arguments.divisor);
        store(arguments.to + at, value, arguments.bytes - at);
    }
}

KERNEL(reduce_in_switch, switch_arguments)
{
    if (global<uint32_t>(arguments.stopped))
        return;
    fence_aliases();
    uint64_t step = thread_count() * VECTOR_BYTES;
    for (uint64_t at = thread_index() * VECTOR_BYTES; at < arguments.bytes; at += step) {
        Vector value = multicast_sum(arguments.from + at, arguments.type);
        if (arguments.divisor != 0)
            value = divide(value, arguments.type, arguments.divisor);
        if (arguments.spreads)
            multicast_store(arguments.to + at, value);
        else
            store(arguments.to + at, value, arguments.bytes - at);
    }
    fence_aliases();
}

/* ---- Waiting ---- */

KERNEL(barrier, barrier_arguments)
{
    if (static_cast<int>(threadIdx.x) >= arguments.count || load_acquire(arguments.stopped))
        return;
    const barrier_peer &peer = arguments.peers[threadIdx.x];
    store_release(peer.signal, peer.epoch);
    uint64_t word = arguments.inbox + peer.word;
    for (unsigned polls = 1; static_cast<int32_t>(load_acquire(word) - peer.epoch) < 0; polls++) {
        if (polls % POLLS_PER_ABORT_CHECK == 0 && load_acquire(arguments.aborted)) {
            store_release(arguments.stopped, 1);
            return;
        }
        relax();
    }
}

KERNEL(latch, latch_arguments)
{
    if (load_acquire(arguments.aborted))
        store_release(arguments.stopped, 1);
}
