/* Memory and multicast objects that processes share. Each is a file: the data, then a label. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/cuda/standin.h"

#define MAX_MULTICASTS 16

/* How another process finds a file. It is also the fabric handle. */
struct whereabouts {
    int pid, fd, rack;
};

struct label {
    size_t bytes;
    unsigned types;
    int pid, host, rack, gpu;
    int subset; /* of a multicast object; otherwise 0 */
    _Atomic int added, bound;
    struct whereabouts members[MAX_GPUS];
};

struct object {
    int fd;
    struct label *label;
    int references;
    bool added, bound;
};

static struct region *unresolved[MAX_MULTICASTS];

static struct object *object_of(CUmemGenericAllocationHandle handle)
{
    REQUIRE(handle);
    return (struct object *)handle;
}

static struct object *adopt(int fd)
{
    struct stat status;
    struct object *object = malloc(sizeof *object);
    REQUIRE(object && fstat(fd, &status) == 0);
    void *label = mmap(NULL, sizeof(struct label), PROT_READ | PROT_WRITE, MAP_SHARED, fd,
                       status.st_size - (off_t)sizeof(struct label));
    REQUIRE(label != MAP_FAILED);
    *object = (struct object){.fd = fd, .label = label, .references = 1};
    resources_add(1);
    return object;
}

static void drop(struct object *object)
{
    if (--object->references > 0)
        return;
    REQUIRE(!object->bound);
    munmap(object->label, sizeof *object->label);
    close(object->fd);
    free(object);
    resources_add(-1);
}

static CUresult create(CUmemGenericAllocationHandle *handle, size_t bytes, unsigned types, int team)
{
    REQUIRE(bytes > 0 && bytes % GRANULE == 0);
    if (types & CU_MEM_HANDLE_TYPE_FABRIC && machine.rack < 0)
        return CUDA_ERROR_NOT_PERMITTED;
    struct object *object = adopt(backing_create(bytes + sizeof(struct label)));
    *object->label = (struct label){.bytes = bytes,
                                    .types = types,
                                    .pid = getpid(),
                                    .host = machine.host,
                                    .rack = machine.rack,
                                    .gpu = context_gpu(),
                                    .subset = team};
    *handle = (CUmemGenericAllocationHandle)object;
    return CUDA_SUCCESS;
}

static int open_file(struct whereabouts where)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", where.pid, where.fd);
    return open(path, O_RDWR | O_CLOEXEC);
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                       CUmemAllocationGranularity_flags option)
{
    ENTER();
    REQUIRE(prop->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
            option == CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    *granularity = GRANULE;
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *prop, unsigned long long flags)
{
    ENTER();
    REQUIRE(flags == 0 && prop->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    REQUIRE(prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
            prop->location.id == context_gpu());
    return create(handle, size, prop->requestedHandleTypes, 0);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    drop(object_of(handle));
    return CUDA_SUCCESS;
}

CUresult cuMemExportToShareableHandle(void *shareableHandle, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType handleType,
                                      unsigned long long flags)
{
    ENTER();
    const struct object *object = object_of(handle);
    REQUIRE(flags == 0 && (object->label->types & handleType));
    struct whereabouts where = {getpid(), object->fd, machine.rack};
    if (handleType == CU_MEM_HANDLE_TYPE_FABRIC)
        memcpy(shareableHandle, &where, sizeof where);
    else
        *(int *)shareableHandle = dup(object->fd);
    return CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *osHandle,
                                        CUmemAllocationHandleType shHandleType)
{
    ENTER();
    bool fabric = shHandleType == CU_MEM_HANDLE_TYPE_FABRIC;
    struct whereabouts where = {0};
    if (fabric)
        memcpy(&where, osHandle, sizeof where);
    if (fabric && where.rack != machine.rack)
        return CUDA_ERROR_NOT_PERMITTED;
    int fd = fabric ? open_file(where) : dup((int)(intptr_t)osHandle);
    if (fd < 0)
        return CUDA_ERROR_INVALID_VALUE;
    struct object *object = adopt(fd);
    REQUIRE((object->label->types & shHandleType) &&
            (fabric || object->label->host == machine.host));
    *handle = (CUmemGenericAllocationHandle)object;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags)
{
    ENTER();
    REQUIRE(flags == 0 && addr == 0 && size % GRANULE == 0 && (alignment & (alignment - 1)) == 0);
    *ptr = region_create(REGION_RESERVED, size, alignment)->base;
    return CUDA_SUCCESS;
}

static struct region *whole_region(CUdeviceptr address, size_t bytes)
{
    struct region *region = region_find(address);
    REQUIRE(region && region->base == address && region->bytes == bytes);
    return region;
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size)
{
    struct region *region = whole_region(ptr, size);
    REQUIRE(region->kind == REGION_RESERVED);
    region_destroy(region);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    ENTER();
    struct region *region = whole_region(ptr, size);
    struct object *object = object_of(handle);
    REQUIRE(flags == 0 && offset == 0 && region->kind == REGION_RESERVED);
    REQUIRE(size == object->label->bytes && object->label->added == object->label->subset);
    object->references++;
    region->object = object;
    region->kind = REGION_MAPPED;
    return CUDA_SUCCESS;
}

static void replace_unresolved(const struct region *old, struct region *new)
{
    for (int i = 0; i < MAX_MULTICASTS; i++)
        if (unresolved[i] == old) {
            unresolved[i] = new;
            return;
        }
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count)
{
    ENTER();
    struct region *region = whole_region(ptr, size);
    REQUIRE(region->kind == REGION_MAPPED && count == 1 && desc->location.id == context_gpu());
    REQUIRE(desc->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    const struct label *label = region->object->label;
    bool is_local = label->host == machine.host;
    if (label->subset) {
        region->kind = REGION_MULTICAST;
        replace_unresolved(NULL, region);
        return CUDA_SUCCESS;
    }
    if (is_local && label->gpu / machine.island != context_gpu() / machine.island)
        return CUDA_ERROR_INVALID_DEVICE;
    region->kind = REGION_SHARED;
    if (machine.lossy_peers && label->pid != getpid())
        region->fd = backing_create(size);
    region_back(region, region->fd >= 0 ? region->fd : region->object->fd, 0);
    return CUDA_SUCCESS;
}

/* Unlike cuMemFree(), this does not wait for the GPU. */
CUresult cuMemUnmap(CUdeviceptr ptr, size_t size)
{
    struct region *region = whole_region(ptr, size);
    REQUIRE(region->object);
    region->kind = REGION_RESERVED;
    region_back(region, -1, 0);
    replace_unresolved(region, NULL);
    while (region->copy_count > 0)
        munmap(region->copies[--region->copy_count], size);
    drop(region->object);
    region->object = NULL;
    return CUDA_SUCCESS;
}

/* ---- Multicast ---- */

CUresult cuMulticastGetGranularity(size_t *granularity, const CUmulticastObjectProp *prop,
                                   CUmulticastGranularity_flags option)
{
    ENTER();
    REQUIRE(machine.multicast && prop->numDevices > 1 &&
            option == CU_MULTICAST_GRANULARITY_MINIMUM);
    *granularity = 2 * GRANULE;
    return CUDA_SUCCESS;
}

CUresult cuMulticastCreate(CUmemGenericAllocationHandle *mcHandle,
                           const CUmulticastObjectProp *prop)
{
    ENTER();
    REQUIRE(machine.multicast && prop->numDevices > 1 && prop->flags == 0);
    if (prop->size % (2 * GRANULE) != 0)
        return CUDA_ERROR_INVALID_VALUE;
    return create(mcHandle, prop->size, prop->handleTypes, (int)prop->numDevices);
}

CUresult cuMulticastAddDevice(CUmemGenericAllocationHandle mcHandle, CUdevice dev)
{
    ENTER();
    struct object *object = object_of(mcHandle);
    REQUIRE(dev == context_gpu() && !object->added && object->label->added < object->label->subset);
    object->added = true;
    object->label->added++;
    return CUDA_SUCCESS;
}

/* The real call would block, beyond any abort, until all GPUs have been added. */
CUresult cuMulticastBindMem(CUmemGenericAllocationHandle mcHandle, size_t mcOffset,
                            CUmemGenericAllocationHandle memHandle, size_t memOffset, size_t size,
                            unsigned long long flags)
{
    ENTER();
    struct object *object = object_of(mcHandle), *memory = object_of(memHandle);
    struct label *label = object->label;
    REQUIRE(flags == 0 && mcOffset == 0 && memOffset == 0 && label->added == label->subset);
    REQUIRE(size == label->bytes && size == memory->label->bytes && memory->label->types);
    REQUIRE(object->added && !object->bound && memory->label->pid == getpid());
    object->bound = true;
    label->members[label->bound++] = (struct whereabouts){getpid(), memory->fd, machine.rack};
    return CUDA_SUCCESS;
}

CUresult cuMulticastUnbind(CUmemGenericAllocationHandle mcHandle, CUdevice dev, size_t mcOffset,
                           size_t size)
{
    struct object *object = object_of(mcHandle);
    REQUIRE(object->bound && dev == context_gpu() && mcOffset == 0 && size == object->label->bytes);
    object->bound = false;
    object->label->bound--;
    return CUDA_SUCCESS;
}

bool multicast_is_whole(const struct object *object)
{
    return object->label->bound == object->label->subset;
}

void multicasts_resolve(void)
{
    for (int i = 0; i < MAX_MULTICASTS; i++) {
        struct region *region = unresolved[i];
        for (int member = 0; region && member < region->object->label->subset; member++) {
            int fd = open_file(region->object->label->members[member]);
            char *copy = mmap(NULL, region->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
            if (copy != MAP_FAILED)
                region->copies[region->copy_count++] = copy;
            if (fd >= 0)
                close(fd);
        }
        unresolved[i] = NULL;
    }
}
