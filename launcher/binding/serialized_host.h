/* A host's entry in a serialized plan; see serialized.h. Needs only libc. */
#ifndef LAUNCHER_BINDING_SERIALIZED_HOST_H
#define LAUNCHER_BINDING_SERIALIZED_HOST_H

struct serialized_host {
    int kind, node_rank, block, pod, leaf, position;
};

/* Returns -1 if the plan has no whole entry for `name`. */
int serialized_host_find(const char *serialized, const char *name, struct serialized_host *host);

#endif
