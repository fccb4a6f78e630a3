/* The all-gather that a launcher offers to programs without MPI or a store of their own.
 *
 * A rank connects, sends a greeting and gets an empty reply. Then, round after round, it sends a
 * length and that many bytes, and gets a reply with everyone's. It ends with FAREWELL for a length.
 *
 * After a failure a rank keeps that connection open until it has made the next, to show that it
 * lives. If it comes as a survivor, a second reply gives its place among all who do. */
#ifndef RUNTIME_MEMBERSHIP_RENDEZVOUS_PROTOCOL_H
#define RUNTIME_MEMBERSHIP_RENDEZVOUS_PROTOCOL_H

#include <stdint.h>

#define RANK_VARIABLE "COLL_TOPO_RANK"
#define SIZE_VARIABLE "COLL_TOPO_SIZE"
#define RENDEZVOUS_VARIABLE "COLL_TOPO_RENDEZVOUS" /* ADDRESS:PORT, or several with commas */
#define SECRET_VARIABLE "COLL_TOPO_SECRET"

#define RENDEZVOUS_ADDRESS_SIZE 1024
#define SECRET_LENGTH 32
#define CONTRIBUTION_LIMIT 16384
#define FAREWELL UINT32_MAX

struct rendezvous_greeting {
    char secret[SECRET_LENGTH];
    int32_t rank;
    int32_t size;
    int64_t patience; /* how many nanoseconds it will wait for the others */
    uint32_t as_survivor;
    uint32_t has_ended; /* then it is the rank's host that calls, and that is all it says */
};

struct rendezvous_place {
    int32_t rank, size;
};

struct rendezvous_reply {
    uint64_t failed; /* if so, the bytes that follow say why */
    uint64_t bytes;
};

#endif
