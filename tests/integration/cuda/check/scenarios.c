#include "tests/integration/cuda/check/check.h"

#define NVLS "COLL_TOPO_CUDA_NVLS=1", "STANDIN_MULTICAST=1"
#define LAGGARD .lag_us = 300
#define RDMA "STANDIN_RDMA=1"
#define ONE_QUEUE "STANDIN_ONE_QUEUE=1"
#define REPRODUCIBLE "COLL_TOPO_REPRODUCIBLE=1"
#define GRID(domains, width) "CUDA: " #domains " x " #width " ranks (domains x width)"

/* clang-format off */
const struct scenario scenarios[] = {
    /* Every collective, on each kind of machine. */
    {"alone", test_collectives, .cluster = {1}},
    {"pair", test_collectives, {2}, .says = {GRID(1, 2) "\n"}},
    {"node", test_collectives, {3, LAGGARD}, {ONE_QUEUE}, .says = {GRID(1, 3) "\n"}},
    {"shared-gpu", test_collectives, {3, .one_gpu = true, LAGGARD},
     .says = {GRID(1, 3) ", shared GPUs\n"}},
    {"shared-gpus-on-two-hosts", test_collectives, {4, 2, .one_gpu = true},
     .says = {GRID(2, 2) ", shared GPUs, staging\n"}},
    {"two-hosts", test_collectives, {4, 2, LAGGARD}, {ONE_QUEUE},
     .says = {GRID(2, 2) ", staging\n"}},
    {"interleaved-hosts", test_collectives, {6, 3, .interleaved = true}, .says = {GRID(3, 2)}},
    {"uneven-hosts", test_collectives, {3, 2}, .says = {GRID(3, 1) ", staging\n"}},
    {"no-peers", test_collectives, {2}, {"COLL_TOPO_CUDA_PEERS=0"}, .says = {GRID(2, 1)}},
    {"islands", test_collectives, {6}, {"STANDIN_ISLAND=4"}, true,
     .says = {GRID(3, 2), "goes through host memory: rank 0 (n0): cannot reach the GPU of rank"}},
    {"rack", test_collectives, {4, 2, true, .block_hosts = 2, .rack_hosts = 2}, .needs_standin = true,
     .says = {GRID(1, 4) ", fabric handles\n"}},
    {"block-of-two-racks", test_collectives, {4, 4, .block_hosts = 4, .rack_hosts = 2},
     .needs_standin = true, .says = {GRID(2, 2) ", fabric handles, staging\n"}},
    {"block-without-fabric", test_average_of_large_halves, {4, 2, .block_hosts = 2},
     .needs_standin = true, .says = {GRID(2, 2) ", staging\n"}},

    {"nvls", test_collectives, {3, LAGGARD}, {NVLS}, .says = {GRID(1, 3) ", NVLS\n"}},
    {"nvls-arithmetic", test_arithmetic, {4}, {NVLS}, .says = {"NVLS"}},
    {"nvls-racks", test_arithmetic, {4, 4, .block_hosts = 2, .rack_hosts = 2}, {NVLS}, true,
     .says = {GRID(2, 2) ", fabric handles, NVLS, staging\n"}},
    {"nvls-is-opt-in", test_average_of_large_halves, {3}, {"STANDIN_MULTICAST=1"}, true,
     .says = {GRID(1, 3) "\n"}},
    {"nvls-not-offered", test_average_of_large_halves, {3}, {"COLL_TOPO_CUDA_NVLS=1"}, true,
     .says = {GRID(1, 3) "\n", "its GPU has no multicast"}},

    {"gpudirect", test_collectives, {6, 3, LAGGARD}, {RDMA, ONE_QUEUE}, true,
     .says = {GRID(3, 2) ", GPUDirect RDMA\n"}},
    {"gpudirect-one-per-host", test_collectives, {3, 3}, {RDMA}, true,
     .says = {GRID(3, 1) ", GPUDirect RDMA\n"}},
    {"gpudirect-arithmetic", test_arithmetic, {4, 2}, {RDMA}, true, .says = {"GPUDirect"}},
    {"gpudirect-off", test_arithmetic, {2, 2}, {RDMA, "COLL_TOPO_CUDA_RDMA=0"}, true,
     .says = {GRID(2, 1) ", staging\n"}},
    {"gpudirect-needs-columns-apart", test_arithmetic, {3, 2}, {RDMA}, true,
     .says = {GRID(3, 1) ", staging\n"}},

    /* Every type and operation. */
    {"arithmetic", test_arithmetic, .cluster = {3}},
    {"arithmetic-on-two-hosts", test_arithmetic, .cluster = {4, 2}},
    {"reproducible", test_reproducible, {3}, .settings = {REPRODUCIBLE, NVLS}},
    {"reproducible-deep-tree", test_reproducible, {19}, {REPRODUCIBLE}, true, .says = {GRID(1, 19)}},
    {"reproducible-on-two-hosts", test_reproducible, {6, 2}, .settings = {REPRODUCIBLE}},
    {"average-of-large-halves", test_average_of_large_halves, .cluster = {3}},
    {"large", test_large, {3}, .settings = {"COLL_TOPO_CUDA_BUFFER="}},

    /* Order. */
    {"two-streams", test_two_streams, .cluster = {3, LAGGARD}},
    {"two-groups", test_two_groups, {4, 2}, .settings = {ONE_QUEUE}},
    {"far-ahead", test_far_ahead, .cluster = {3}},
    {"leaving-at-once", test_leaving_at_once, .cluster = {3, .lag_us = 50000}},
    {"leaving-the-switch-at-once", test_leaving_at_once, {3, .lag_us = 50000}, .settings = {NVLS}},
    {"returns-before-peers", test_returns_before_peers, .cluster = {4, 2}},
    {"messages", test_messages, {3, 2, LAGGARD}, .settings = {ONE_QUEUE}},

    /* Failure. */
    {"abort", test_abort, .cluster = {3}},
    {"abort-on-shared-gpu", test_abort, .cluster = {3, .one_gpu = true}},
    {"abort-on-two-hosts", test_abort, .cluster = {4, 2}},
    {"abort-spoils-no-result", test_abort_spoils_no_result, .cluster = {3}},
    {"abort-spoils-no-result-on-shared-gpu", test_abort_spoils_no_result, .cluster = {3, .one_gpu = true}},
    {"death", test_death, .cluster = {3}},
    {"death-on-two-hosts", test_death, .cluster = {4, 2}},
    {"deadline", test_deadline, {3}, {"COLL_TOPO_DEADLINE=2"}, .needs_standin = true},
    {"mismatch", test_mismatch, .cluster = {3}},
    {"mismatch-on-two-hosts", test_mismatch, .cluster = {4, 2}},
    {"host-against-device", test_host_against_device, .cluster = {2}},
    {"uneven-alltoallv", test_uneven_alltoallv, .cluster = {3}},
    {"gpu-fault", test_gpu_fault, {3}, .needs_standin = true},
    {"bad-arguments", test_bad_arguments, .cluster = {2}},
    {"unusable-driver", test_unusable_driver, {2}, .needs_standin = true},
    {"each-call-fails-in-a-rack", test_failing_call, {3, 2, .block_hosts = 2, .rack_hosts = 2}, {NVLS},
     true, .sweeps = true},
    {"each-call-fails-on-two-hosts", test_failing_call, {4, 2}, {RDMA}, true, .sweeps = true},
    {0},
};
/* clang-format on */
