noinst_LTLIBRARIES += liblauncher.la
liblauncher_la_SOURCES =

coll_topo_launcher_sources =
