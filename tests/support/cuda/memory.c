/* The GPU's address space. Nothing is mapped at a device address: its bytes lie one arena further
 * on. Addresses are never reused, and regions have gaps between them, so strays are caught. */
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "tests/support/cuda/standin.h"

#define ARENA_BYTES ((size_t)128 << 30)
#define POISONED_BYTES 65536
#define NO_ACCESS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t arena;
static uint64_t unused;
static struct region *registrations;
static _Atomic bool host_is_hidden;
static struct region *_Atomic regions[ARENA_BYTES / GRANULE];

static void enter_region(const struct region *region, struct region *entry)
{
    for (size_t at = 0; at < region->bytes; at += GRANULE)
        regions[(region->base + at - arena) / GRANULE] = entry;
}

struct region *region_create(enum region_kind kind, size_t bytes, size_t alignment)
{
    struct region *region = malloc(sizeof *region);
    REQUIRE(region && bytes > 0);
    pthread_mutex_lock(&lock);
    if (!arena) {
        void *space = mmap(NULL, 2 * ARENA_BYTES + GRANULE, PROT_NONE, NO_ACCESS, -1, 0);
        REQUIRE(space != MAP_FAILED);
        arena = unused = roundup((uint64_t)space, GRANULE);
    }
    *region = (struct region){.kind = kind,
                              .base = roundup(unused, MAX(alignment, GRANULE)),
                              .bytes = bytes,
                              .gpu = context_gpu(),
                              .fd = -1};
    unused = region->base + bytes + GRANULE;
    REQUIRE(unused - arena < ARENA_BYTES);
    enter_region(region, region);
    pthread_mutex_unlock(&lock);
    resources_add(1);
    return region;
}

void region_destroy(struct region *region)
{
    enter_region(region, NULL);
    if (region->fd >= 0)
        close(region->fd);
    free(region);
    resources_add(-1);
}

struct region *region_find(uint64_t address)
{
    struct region *region =
        address - arena < ARENA_BYTES ? regions[(address - arena) / GRANULE] : NULL;
    return region && address - region->base < region->bytes ? region : NULL;
}

static char *host_view(const struct region *region, uint64_t address)
{
    if (region->registered)
        return region->registered + (address - region->base);
    return (char *)(region->kind == REGION_PINNED ? address : address + ARENA_BYTES);
}

void region_back(struct region *region, int fd, size_t offset)
{
    char *view = host_view(region, region->base);
    void *mapped = fd < 0 ? mmap(view, region->bytes, PROT_NONE, NO_ACCESS | MAP_FIXED, -1, 0)
                          : mmap(view, region->bytes, PROT_READ | PROT_WRITE,
                                 MAP_SHARED | MAP_FIXED, fd, (off_t)offset);
    REQUIRE(mapped == view);
}

int backing_create(size_t bytes)
{
    char poison[POISONED_BYTES];
    size_t poisoned = MIN(bytes, sizeof poison);
    int fd = memfd_create("stand-in", MFD_CLOEXEC);
    memset(poison, 0x5a, poisoned);
    REQUIRE(fd >= 0 && write(fd, poison, poisoned) == (ssize_t)poisoned);
    REQUIRE(ftruncate(fd, (off_t)bytes) == 0);
    return fd;
}

void *memory_at(uint64_t address, size_t bytes)
{
    const struct region *region = region_find(address);
    if (!region || address + bytes > region->base + region->bytes ||
        (region->kind != REGION_DEVICE && region->kind != REGION_PINNED &&
         region->kind != REGION_SHARED))
        violation("the GPU cannot access %zu bytes at %#" PRIx64, bytes, address);
    return host_view(region, address);
}

int memory_behind(uint64_t address, void **copies)
{
    const struct region *region = region_find(address);
    REQUIRE(region && region->kind == REGION_MULTICAST && multicast_is_whole(region->object));
    for (int i = 0; i < region->copy_count; i++)
        copies[i] = region->copies[i] + (address - region->base);
    return region->copy_count;
}

bool memory_is_host(uint64_t address)
{
    const struct region *region = region_find(address);
    return region && region->kind == REGION_PINNED;
}

void standin_hide_host(bool hidden)
{
    host_is_hidden = hidden;
}

bool memory_is_hidden(uint64_t address)
{
    return host_is_hidden && memory_is_host(address);
}

static uint64_t allocate(enum region_kind kind, size_t bytes)
{
    streams_drain();
    struct region *region = region_create(kind, bytes, 0);
    region->fd = backing_create(bytes);
    region_back(region, region->fd, 0);
    return region->base;
}

/* Like the real calls, these wait for the whole GPU. */
static CUresult release(enum region_kind kind, uint64_t address)
{
    struct region *region = region_find(address);
    REQUIRE(context_current() && region && region->base == address && region->kind == kind);
    streams_drain();
    region_back(region, -1, 0);
    region_destroy(region);
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    ENTER();
    *dptr = allocate(REGION_DEVICE, bytesize);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    return release(REGION_DEVICE, dptr);
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags)
{
    ENTER();
    REQUIRE(!(Flags & CU_MEMHOSTALLOC_WRITECOMBINED));
    *pp = (void *)allocate(REGION_PINNED, bytesize);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *p)
{
    return release(REGION_PINNED, (uint64_t)p);
}

/* The GPU gets an address of its own for it, as it may. */
CUresult cuMemHostRegister(void *p, size_t bytesize, unsigned Flags)
{
    ENTER();
    REQUIRE(Flags == CU_MEMHOSTREGISTER_DEVICEMAP);
    streams_drain();
    struct region *region = region_create(REGION_PINNED, bytesize, 0);
    region->registered = p;
    pthread_mutex_lock(&lock);
    region->next_registered = registrations;
    registrations = region;
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

static struct region *find_registered(const void *memory, bool removes)
{
    pthread_mutex_lock(&lock);
    struct region **link = &registrations, *region;
    while ((region = *link) && region->registered != memory)
        link = &region->next_registered;
    REQUIRE(region);
    if (removes)
        *link = region->next_registered;
    pthread_mutex_unlock(&lock);
    return region;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pdptr, void *p, unsigned Flags)
{
    ENTER();
    REQUIRE(Flags == 0);
    *pdptr = find_registered(p, false)->base;
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *p)
{
    streams_drain();
    region_destroy(find_registered(p, true));
    return CUDA_SUCCESS;
}

/* A file that holds the range from its start stands in for the dma-buf. */
CUresult cuMemGetHandleForAddressRange(void *handle, CUdeviceptr dptr, size_t size,
                                       CUmemRangeHandleType handleType, unsigned long long flags)
{
    ENTER();
    const struct region *region = region_find(dptr);
    REQUIRE(handleType == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD);
    /* The flag's name is newer than the oldest toolkit. */
    if (flags != (machine.grace && !getenv("STANDIN_FAR_NIC")))
        return CUDA_ERROR_NOT_SUPPORTED;
    REQUIRE(region && region->kind == REGION_DEVICE && dptr == region->base);
    REQUIRE(size <= region->bytes && size % sysconf(_SC_PAGESIZE) == 0);
    *(int *)handle = dup(region->fd);
    return CUDA_SUCCESS;
}

static void describe(const struct region *region, CUpointer_attribute attribute, void *data)
{
    if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE && region)
        *(unsigned *)data =
            region->kind == REGION_PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        *(int *)data = region ? region->gpu : CU_DEVICE_INVALID;
    else if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE ||
             attribute == CU_POINTER_ATTRIBUTE_IS_MANAGED)
        *(unsigned *)data = 0;
    else
        violation("pointer attribute %d is not modelled", attribute);
}

CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute *attributes,
                                void **data, CUdeviceptr ptr)
{
    ENTER();
    for (unsigned i = 0; i < numAttributes; i++)
        describe(region_find(ptr), attributes[i], data[i]);
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    if (!region_find(ptr))
        return CUDA_ERROR_INVALID_VALUE;
    return cuPointerGetAttributes(1, &attribute, &data, ptr);
}
