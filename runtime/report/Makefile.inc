report_sources =
coll_topo_bench_sources =
