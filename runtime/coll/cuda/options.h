/* What the environment says about the CUDA path. Every rank follows rank 0. */
#ifndef RUNTIME_COLL_CUDA_OPTIONS_H
#define RUNTIME_COLL_CUDA_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>

#include "topo/base/error.h"

struct device_options {
    size_t slot_bytes;
    bool peers, nvls, rdma;
};

int device_options_read(struct device_options *options, struct error *error);

#endif
