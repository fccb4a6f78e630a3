noinst_LTLIBRARIES += libtopo.la
libtopo_la_SOURCES =
libtopo_la_LIBADD = $(HWLOC_LIBS)

coll_topo_topo_sources =
