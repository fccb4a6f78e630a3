/* Devices, contexts, and failures on demand. */
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/cuda/standin.h"

#define STACK_DEPTH 16

struct machine machine;
struct standin_counts counts;
static struct CUctx_st contexts[MAX_GPUS];
static _Atomic bool initialised, broken;
static _Atomic int resources;
static _Thread_local CUcontext stack[STACK_DEPTH];
static _Thread_local int depth, calls_until_failure;

void violation(const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "stand-in driver: %s\n", text);
    abort();
}

int standin_fail(int nth)
{
    int left = calls_until_failure;
    calls_until_failure = nth;
    return left;
}

int standin_resources(void)
{
    return resources;
}

struct standin_counts standin_take_counts(void)
{
    struct standin_counts taken;
    size_t *from = (size_t *)&counts, *to = (size_t *)&taken;
    for (size_t i = 0; i < sizeof taken / sizeof *to; i++)
        to[i] = __atomic_exchange_n(&from[i], 0, __ATOMIC_RELAXED);
    return taken;
}

void resources_add(int count)
{
    resources += count;
    COUNT(allocations, count > 0);
}

CUresult call_enter(void)
{
    if (!initialised)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (calls_until_failure > 0 && --calls_until_failure == 0)
        return CUDA_ERROR_UNKNOWN;
    return broken ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

void context_break(void)
{
    broken = true;
}

bool context_is_broken(void)
{
    return broken;
}

CUcontext context_current(void)
{
    return depth > 0 ? stack[depth - 1] : NULL;
}

CUdevice context_gpu(void)
{
    REQUIRE(context_current());
    return context_current()->gpu;
}

static int setting(const char *name, int otherwise)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

CUresult cuInit(unsigned Flags)
{
    REQUIRE(Flags == 0);
    if (!initialised) {
        machine = (struct machine){.gpus = setting("STANDIN_GPUS", 8),
                                   .host = setting("STANDIN_HOST", 0),
                                   .rack = setting("STANDIN_RACK", -1),
                                   .island = setting("STANDIN_ISLAND", MAX_GPUS),
                                   .multicast = setting("STANDIN_MULTICAST", 0),
                                   .delay_us = setting("STANDIN_DELAY_US", 0),
                                   .one_queue = setting("STANDIN_ONE_QUEUE", 0),
                                   .pcie = setting("STANDIN_PCIE", 0),
                                   .grace = setting("STANDIN_GRACE", 0),
                                   .lossy_peers = setting("STANDIN_LOSSY_PEERS", 0),
                                   .lossy_switch = setting("STANDIN_LOSSY_SWITCH", 0),
                                   .multiprocessors = setting("STANDIN_SMS", 4)};
        REQUIRE(machine.gpus <= MAX_GPUS && machine.island > 0);
        for (int gpu = 0; gpu < MAX_GPUS; gpu++)
            contexts[gpu].gpu = gpu;
        initialised = true;
    }
    return machine.gpus > 0 ? call_enter() : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
#define NAME(code)                                                                                 \
    case code:                                                                                     \
        *pStr = #code;                                                                             \
        return CUDA_SUCCESS
    switch (error) {
        NAME(CUDA_ERROR_ILLEGAL_ADDRESS);
        NAME(CUDA_ERROR_INVALID_CONTEXT);
        NAME(CUDA_ERROR_INVALID_DEVICE);
        NAME(CUDA_ERROR_INVALID_VALUE);
        NAME(CUDA_ERROR_NOT_INITIALIZED);
        NAME(CUDA_ERROR_NOT_PERMITTED);
        NAME(CUDA_ERROR_NOT_SUPPORTED);
        NAME(CUDA_ERROR_NO_DEVICE);
        NAME(CUDA_ERROR_UNKNOWN);
    default:
        *pStr = NULL;
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuDeviceGetCount(int *count)
{
    ENTER();
    *count = machine.gpus;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    ENTER();
    *device = ordinal;
    return ordinal >= 0 && ordinal < machine.gpus ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    ENTER();
    snprintf(name, len, "stand-in %d", dev);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev)
{
    ENTER();
    int words[4] = {machine.host, dev};
    memcpy(uuid, words, sizeof *uuid);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    ENTER();
    REQUIRE(dev >= 0 && dev < machine.gpus);
    switch (attrib) {
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        *pi = machine.multiprocessors;
        return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES:
        *pi = machine.grace;
        return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS:
        *pi = 1;
        return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING:
        *pi = machine.grace ? CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER
                            : CU_GPU_DIRECT_RDMA_WRITES_ORDERING_NONE;
        return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED:
        *pi = 1; /* as on an H100 without an IMEX channel, where only allocating fails */
        return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED:
        *pi = machine.multicast;
        return CUDA_SUCCESS;
    default:
        violation("attribute %d is not modelled", attrib);
    }
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    ENTER();
    snprintf(pciBusId, len, "0000:%02X:00.0", dev);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetByPCIBusId(CUdevice *dev, const char *pciBusId)
{
    ENTER();
    if (strncmp(pciBusId, "0000:", 5) != 0)
        return CUDA_ERROR_INVALID_VALUE;
    *dev = (int)strtol(pciBusId + 5, NULL, 16);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attrib, CUdevice srcDevice,
                                 CUdevice dstDevice)
{
    ENTER();
    REQUIRE(attrib == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED && srcDevice != dstDevice);
    *value = !machine.pcie;
    return CUDA_SUCCESS;
}

/* A scope that the GPU orders by itself is not flushed. */
CUresult cuFlushGPUDirectRDMAWrites(CUflushGPUDirectRDMAWritesTarget target,
                                    CUflushGPUDirectRDMAWritesScope scope)
{
    ENTER();
    REQUIRE(target == CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX && context_current());
    COUNT(flushes, !machine.grace || scope > CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    ENTER();
    REQUIRE(dev >= 0 && dev < machine.gpus);
    *pctx = &contexts[dev];
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
    REQUIRE(ctx && depth < STACK_DEPTH);
    if (call_enter() == CUDA_ERROR_UNKNOWN)
        return CUDA_ERROR_UNKNOWN;
    stack[depth++] = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
    REQUIRE(depth > 0);
    *pctx = stack[--depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    depth -= depth > 0;
    return ctx ? cuCtxPushCurrent(ctx) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    *pctx = context_current();
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    ENTER();
    *device = context_gpu();
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    REQUIRE(context_current());
    streams_drain();
    return broken ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}
