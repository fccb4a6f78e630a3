#include "tests/integration/cuda/check/check.h"

#define NVLS "COLL_TOPO_CUDA_NVLS=1", "STANDIN_MULTICAST=1"
#define LAGGARD .lag_us = 300
#define RDMA "STANDIN_RDMA=1"
#define ONE_QUEUE "STANDIN_ONE_QUEUE=1"
#define REPRODUCIBLE "COLL_TOPO_REPRODUCIBLE=1"
#define THREADS .as_threads = true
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
    {"uneven-allgather", test_uneven_allgather, .cluster = {3}},
    {"uneven-allgather-on-two-hosts", test_uneven_allgather, .cluster = {4, 2}},
    {"threads", test_collectives, {3, THREADS}, .says = {GRID(1, 3) ", shared GPUs\n"}},
    {"block-without-fabric", test_average_of_large_halves, {4, 2, .block_hosts = 2},
     .needs_standin = true, .says = {GRID(2, 2) ", staging\n"}},

    {"nvls", test_collectives, {3, LAGGARD}, {NVLS}, .says = {GRID(1, 3) ", NVLS\n"}},
    {"nvls-arithmetic", test_arithmetic, {4}, {NVLS}, .says = {"NVLS"}},
    {"nvls-racks", test_arithmetic, {4, 4, .block_hosts = 2, .rack_hosts = 2}, {NVLS}, true,
     .says = {GRID(2, 2) ", fabric handles, NVLS, staging\n"}},
    {"nvls-by-default", test_average_of_large_halves, {3}, {"STANDIN_MULTICAST=1"}, true,
     .says = {GRID(1, 3) ", NVLS\n"}},
    {"nvls-off", test_average_of_large_halves, {3}, {"STANDIN_MULTICAST=1", "COLL_TOPO_CUDA_NVLS=0"},
     true, .says = {GRID(1, 3) "\n"}},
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

    /* Paths that are offered, but must not be used. */
    {"pcie-pairs", test_average_of_large_halves, {4}, {"STANDIN_PCIE=1"}, true,
     .says = {GRID(2, 2), " is on neither its NVLink nor its PCI switch"}},
    {"pcie-far-on-request", test_average_of_large_halves, {4},
     {"STANDIN_PCIE=1", "COLL_TOPO_CUDA_PEERS=far"}, true, .says = {GRID(1, 4)}},
    {"lossy-peers", test_average_of_large_halves, {2}, {"STANDIN_LOSSY_PEERS=1"}, true,
     .says = {GRID(2, 1), "test data from the GPU of rank 1 did not arrive"}},
    {"lossy-switch", test_average_of_large_halves, {3}, {NVLS, "STANDIN_LOSSY_SWITCH=1"}, true,
     .says = {GRID(1, 3) "\n", "a test sum came out wrong"}},
    {"lossy-nic", test_average_of_large_halves, {2, 2}, {RDMA, "STANDIN_LOSSY_NIC=1"}, true,
     .says = {GRID(2, 1) ", staging\n", "test data from the GPU of rank 1 did not arrive"}},
    {"far-nic", test_average_of_large_halves, {2, 2}, {RDMA, "STANDIN_FAR_NIC=1"}, true,
     .says = {GRID(2, 1) ", staging\n", "no NIC is under its GPU's PCI switch"}},
    {"far-nic-on-request", test_average_of_large_halves, {2, 2},
     {RDMA, "STANDIN_FAR_NIC=1", "COLL_TOPO_CUDA_RDMA=far"}, true, .says = {"GPUDirect"}},
    {"far-nic-on-grace", test_average_of_large_halves, {2, 2},
     {RDMA, "STANDIN_FAR_NIC=1", "STANDIN_GRACE=1"}, true, .says = {"GPUDirect"}},

    /* What a call costs, and graphs. */
    {"costs-in-a-domain", test_costs_in_a_domain, {3}, {"STANDIN_SMS=132"}, .needs_standin = true},
    {"costs-with-staging", test_costs_with_staging, {4, 2}, .needs_standin = true},
    {"costs-with-gpudirect", test_costs_with_gpudirect, {4, 2}, {RDMA}, .needs_standin = true},
    {"costs-on-grace", test_costs_with_gpudirect, {4, 2}, {RDMA, "STANDIN_GRACE=1"},
     .needs_standin = true},
    {"graph", test_graph, .cluster = {3}},
    {"graph-in-threads", test_graph, .cluster = {2, THREADS}},
    {"graph-on-two-hosts", test_graph, {4, 2}, .settings = {ONE_QUEUE}},

    /* Messages. */
    {"messages", test_messages, {3, 2}, .settings = {ONE_QUEUE}},
    {"messages-in-a-domain", test_messages, {3}, .settings = {ONE_QUEUE, "STANDIN_SMS=16"}},
    {"messages-in-threads", test_messages, .cluster = {2, THREADS}},
    {"messages-in-a-rack", test_messages, {2, 2, .block_hosts = 2, .rack_hosts = 2},
     .needs_standin = true, .says = {"fabric handles"}},
    {"messages-with-gpudirect", test_messages, {4, 2}, {RDMA}, true, .says = {"GPUDirect"}},
    {"many-messages", test_many_messages, .cluster = {2, 2}},
    {"messages-on-streams", test_messages_on_streams, .cluster = {4, 2}},
    {"message-of-another-size", test_message_of_another_size, .cluster = {2}},
    {"message-of-another-size-on-two-hosts", test_message_of_another_size, .cluster = {2, 2}},
    {"sender-leaves", test_sender_leaves, .cluster = {2}},
    {"sender-leaves-on-two-hosts", test_sender_leaves, .cluster = {2, 2}},

    /* Every type and operation. */
    {"arithmetic", test_arithmetic, .cluster = {3}},
    {"arithmetic-inline", test_arithmetic, {3}, .settings = {"COLL_TOPO_CUDA_BUFFER=2M"}},
    {"arithmetic-in-threads", test_arithmetic, .cluster = {3, THREADS}},
    {"arithmetic-on-two-hosts", test_arithmetic, .cluster = {4, 2}},
    {"arithmetic-in-three-racks", test_arithmetic, {6, 6, .block_hosts = 2, .rack_hosts = 2},
     .needs_standin = true, .says = {GRID(3, 2) ", fabric handles, staging\n"}},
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
    {"host-after-device", test_host_after_device, .cluster = {2}},
    {"host-after-device-on-two-hosts", test_host_after_device, .cluster = {4, 2}},
    {"exit-without-destroying", test_exit_without_destroying, .cluster = {2}},

    /* Failure. */
    {"abort", test_abort, .cluster = {3}},
    {"abort-on-shared-gpu", test_abort, .cluster = {3, .one_gpu = true}},
    {"abort-on-two-hosts", test_abort, .cluster = {4, 2}},
    {"abort-spoils-no-result", test_abort_spoils_no_result, .cluster = {3}},
    {"abort-spoils-no-result-on-two-hosts", test_abort_spoils_no_result, .cluster = {4, 2}},
    {"death", test_death, .cluster = {3}},
    {"death-on-two-hosts", test_death, .cluster = {4, 2}},
    {"deadline", test_deadline, {3}, {"COLL_TOPO_DEADLINE=2"}, .needs_standin = true},
    {"mismatch", test_mismatch, .cluster = {3}},
    {"mismatch-on-two-hosts", test_mismatch, .cluster = {4, 2}},
    {"host-against-device", test_host_against_device, .cluster = {2}},
    {"uneven-alltoallv", test_uneven_alltoallv, .cluster = {3}},
    {"uneven-alltoallv-on-two-hosts", test_uneven_alltoallv, .cluster = {4, 2}},
    {"unordered-graph", test_unordered_graph, .cluster = {2}},
    {"gpu-fault", test_gpu_fault, {3}, .needs_standin = true},
    {"bad-arguments", test_bad_arguments, .cluster = {2}},
    {"unusable-driver", test_unusable_driver, {2}, .needs_standin = true},
    {"each-call-fails-in-a-rack", test_failing_call, {3, 2, .block_hosts = 2, .rack_hosts = 2}, {NVLS},
     true, .sweeps = true},
    {"each-call-fails-on-two-hosts", test_failing_call, {4, 2}, {RDMA}, true, .sweeps = true},
    {0},
};
/* clang-format on */
