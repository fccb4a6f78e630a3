/* NCCL's side of the profiler interface: the events for each mask, and their order. */
#ifndef TESTS_SUPPORT_NCCL_EVENTS_H
#define TESTS_SUPPORT_NCCL_EVENTS_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/adapters/nccl/interface.h"

static const struct nccl_profiler *profiler;
static int event_mask;

static inline void *load_profiler(void)
{
    const char *name = getenv("NCCL_PROFILER_PLUGIN");
    void *library = dlopen(name ? name : "libnccl-profiler.so", RTLD_NOW | RTLD_LOCAL);
    profiler = library ? dlsym(library, NCCL_PROFILER_SYMBOL) : NULL;
    return library;
}

static inline void *start_event(void *context, struct nccl_event event)
{
    void *handle = NULL;
    profiler->start_event(context, &handle, &event);
    return handle;
}

static inline void stop_event(void *handle)
{
    if (handle)
        profiler->stop_event(handle);
}

static inline void enter_state(void *handle, int state, uint64_t value)
{
    if (handle)
        profiler->record_state(handle, state, &(union nccl_state_arguments){.gpu_time = value});
}

/* A collective, a send or a receive. It keeps the mask that it was called, or captured, with. */
struct task {
    void *context;
    int mask;
    void *handle;
};

static inline struct task enqueue(void *context, int mask, struct nccl_event event)
{
    struct task task = {context, mask, NULL};
    if (!(mask & (event.type | NCCL_PROXY_OP | NCCL_PROXY_STEP | NCCL_KERNEL_CHANNEL)))
        return task;
    event.parent = start_event(context, (struct nccl_event){.type = NCCL_GROUP});
    task.handle = start_event(context, event);
    stop_event(task.handle);
    stop_event(event.parent);
    return task;
}

static inline struct nccl_event collective_event(const char *function, size_t count, int channels)
{
    return (struct nccl_event){.type = NCCL_COLLECTIVE,
                               .collective = {.function = function,
                                              .count = count,
                                              .type = "ncclFloat32",
                                              .channels = channels,
                                              .algorithm = "RING",
                                              .protocol = "SIMPLE"}};
}

static inline void *start_kernel(const struct task *task, int channel, uint64_t gpu_time)
{
    struct nccl_event event = {NCCL_KERNEL_CHANNEL, task->handle, .kernel = {channel, gpu_time}};
    return task->mask & NCCL_KERNEL_CHANNEL ? start_event(task->context, event) : NULL;
}

static inline void stop_kernel(void *kernel, uint64_t gpu_time)
{
    enter_state(kernel, NCCL_KERNEL_CHANNEL_ENDS, gpu_time);
    stop_event(kernel);
}

static inline void *start_proxy_op(const struct task *task, pid_t pid, int channel, int peer,
                                   bool is_send)
{
    struct nccl_event event = {NCCL_PROXY_OP, task->handle,
                               .proxy_op = {pid, channel, peer, .is_send = is_send}};
    void *op =
        task->mask & (NCCL_PROXY_OP | NCCL_PROXY_STEP) ? start_event(task->context, event) : NULL;
    enter_state(op, NCCL_PROXY_OP_RUNS, 0);
    return op;
}

static inline void *start_step(const struct task *task, void *op, int number, bool is_send)
{
    struct nccl_event event = {NCCL_PROXY_STEP, op, .proxy_step = {number}};
    void *step = task->mask & NCCL_PROXY_STEP ? start_event(task->context, event) : NULL;
    enter_state(step, is_send ? NCCL_SEND_AWAITS_GPU : NCCL_RECEIVE_AWAITS_NETWORK, 0);
    return step;
}

#endif
