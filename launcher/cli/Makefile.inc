bin_PROGRAMS += coll-topo
coll_topo_SOURCES = launcher/cli/main.c launcher/cli/cli.c launcher/cli/cli.h \
	$(coll_topo_topo_sources) $(coll_topo_launcher_sources) $(coll_topo_step_sources) \
	$(coll_topo_runtime_sources) $(coll_topo_bench_sources) $(coll_topo_simulate_sources)
coll_topo_LDADD = liblauncher.la libtopo.la $(runtime_libs)
