/* A stand-in for libcuda.so.1, stricter than the real one: what cuda.h leaves undefined ends the
 * process with a message. Device addresses are inaccessible to the host, streams run on threads and
 * start late, and the kernels are the product's own source, with every access checked. Calls
 * that CUDA says may wait for the whole GPU do so: allocating, pinning, loading and freeing.
 *
 * cuInit() reads these:
 *   STANDIN_GPUS        how many this host has (default 8)
 *   STANDIN_HOST        the host's number; descriptors stay within it (default 0)
 *   STANDIN_RACK        with it there are fabric handles, which stay within that rack
 *   STANDIN_ISLAND      GPUs reach each other only in runs of this many
 *   STANDIN_MULTICAST   1: the switch can reduce
 *   STANDIN_PCIE        1: there is no NVLink, and each pair of GPUs has a PCI switch
 *   STANDIN_GRACE       1: the GPU is coherent with the host, and its NIC needs a PCIe mapping
 *   STANDIN_LOSSY_PEERS, STANDIN_LOSSY_SWITCH   1: writes that go that way are lost
 *   STANDIN_SMS         multiprocessors (default 4); a block has 4 threads
 *   STANDIN_DELAY_US    how long each piece of work waits before it runs
 *   STANDIN_ONE_QUEUE   1: all streams run in order of submission, as with one hardware queue */
#ifndef TESTS_SUPPORT_CUDA_STANDIN_H
#define TESTS_SUPPORT_CUDA_STANDIN_H

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- For tests, through dlsym() ---- */

/* Makes this thread's `nth` next call fail, or none with 0. Returns what was left of the last
 * count, which is 0 if that call has failed. */
int standin_fail(int nth);

/* Breaks the context as a faulting kernel does, once the work before this has run. */
void standin_fault(CUstream stream);

/* How many allocations, handles, streams, events and modules exist. */
int standin_resources(void);

struct standin_counts {
    size_t launches, largest_grid;
    size_t host_callbacks; /* and stream operations that write or await a flag */
    size_t allocations, loads, synchronizations, flushes;
    size_t host_bytes; /* of data that the GPU has read or written there */
};

/* Since the last time. */
struct standin_counts standin_take_counts(void);

/* While hidden, all flags in host memory read as 0 to a kernel. */
void standin_hide_host(bool hidden);

/* ---- For the kernels ---- */

extern struct standin_counts counts;
#define COUNT(what, amount) __atomic_fetch_add(&counts.what, amount, __ATOMIC_RELAXED)

bool memory_is_host(uint64_t address);
bool memory_is_hidden(uint64_t address);

/* Where the host finds `bytes` of memory that the GPU has at `address`. */
void *memory_at(uint64_t address, size_t bytes);

/* The same for each memory behind a multicast address. Returns their number. */
int memory_behind(uint64_t address, void **copies);

struct kernel {
    const char *name;
    size_t argument_bytes;
    void (*run)(const void *arguments, unsigned blocks, unsigned threads);
};

extern const struct kernel standin_kernels[]; /* ends with a NULL name */

/* ---- Within the driver ---- */

#define MAX_GPUS 128
#define GRANULE ((size_t)2 << 20)

struct machine {
    int gpus, host, rack, island, multicast, delay_us, one_queue;
    int pcie, grace, lossy_peers, lossy_switch, multiprocessors;
};

extern struct machine machine;

struct CUctx_st {
    CUdevice gpu;
};

void violation(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));
#define REQUIRE(condition) ((condition) ? (void)0 : violation("%s needs %s", __func__, #condition))

/* Every call that can fail starts with this. Calls that only release something never fail. */
#define ENTER()                                                                                    \
    do {                                                                                           \
        CUresult refusal = call_enter();                                                           \
        if (refusal != CUDA_SUCCESS)                                                               \
            return refusal;                                                                        \
    } while (0)
CUresult call_enter(void);

void context_break(void);
bool context_is_broken(void);
CUcontext context_current(void); /* or NULL */
CUdevice context_gpu(void);      /* a context must be current */
void resources_add(int count);

/* Waits for all streams. */
void streams_drain(void);

/* For calls that are forbidden while a graph is being captured. */
void capture_forbid(const char *call);

enum region_kind {
    REGION_DEVICE,
    REGION_PINNED,
    REGION_RESERVED,
    REGION_MAPPED, /* but without access yet */
    REGION_SHARED,
    REGION_MULTICAST,
};

struct region {
    enum region_kind kind;
    uint64_t base;
    size_t bytes;
    CUdevice gpu;
    int fd;
    struct object *object; /* what is mapped */
    char *registered;      /* the host's own memory behind it, or NULL */
    struct region *next_registered;
    int copy_count;
    char *copies[MAX_GPUS];
};

struct region *region_create(enum region_kind kind, size_t bytes, size_t alignment);
void region_destroy(struct region *region);
struct region *region_find(uint64_t address); /* or NULL */

/* Puts the file behind the region, or with -1 takes it away. */
void region_back(struct region *region, int fd, size_t offset);

/* A file of `bytes` that does not start with zeros. */
int backing_create(size_t bytes);

/* Whether all of the multicast object's memories are still bound. */
bool multicast_is_whole(const struct object *object);

/* Looks up the memories of the multicast regions, which by the first launch are all bound. */
void multicasts_resolve(void);

#ifdef __cplusplus
}
#endif
#endif
