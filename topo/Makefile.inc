noinst_LTLIBRARIES += libtopo.la
libtopo_la_SOURCES = topo/hostlist.h topo/node/node.h topo/fabric/fabric.h topo/draw/svg.h
libtopo_la_LIBADD = $(HWLOC_LIBS)

coll_topo_topo_sources =
