noinst_LTLIBRARIES += libruntime.la
libruntime_la_SOURCES = $(schedule_sources) $(report_sources) $(verbs_sources) $(cuda_sources)
runtime_libs = libruntime.la libreduce.la libbase.la -ldl

coll_topo_runtime_sources =

include_HEADERS = runtime/include/colltopo.h
pkgconfig_DATA = runtime/colltopo.pc
lib_LTLIBRARIES += libcolltopo.la
libcolltopo_la_SOURCES =
libcolltopo_la_LIBADD = $(runtime_libs)
libcolltopo_la_LDFLAGS = -version-info 0:0:0 -no-undefined -Wl,-z,nodelete

include runtime/schedule/Makefile.inc
include runtime/reduce/Makefile.inc
include runtime/report/Makefile.inc
include runtime/verbs/Makefile.inc
include runtime/cuda/Makefile.inc
include runtime/mpi/Makefile.inc
include runtime/torch/Makefile.inc
