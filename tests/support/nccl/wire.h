/* The player's network: TCP on the example cluster's rails. Ranks meet through files in a folder.
 */
#ifndef TESTS_SUPPORT_NCCL_WIRE_H
#define TESTS_SUPPORT_NCCL_WIRE_H

#include <stdbool.h>

#define CHANNELS 2

/* The data takes a rail. The receiver's answers take the management network, since a real NIC's
 * would not queue behind data. */
struct wire {
    int data, answers;
};

void wire_meet(const char *folder, int rank, int size);

/* Hosts are numbered by their lowest ranks. */
int wire_host_of(int rank);

/* The sender must ask before the receiver can finish asking. */
struct wire wire_to(int peer, int channel);
struct wire wire_from(int peer, int channel);

_Noreturn void wire_fail(const char *what);

#endif
