AM_CPPFLAGS += -DINSTALLED_COMMAND='"$(bindir)/coll-topo"' \
	-DINSTALLED_ADAPTER='"$(libdir)/libcolltopo-mpi.so"' \
	-DINSTALLED_PROFILER='"$(libdir)/libnccl-profiler-colltopo.so"' \
	-DINSTALLED_RUNTIME='"$(libdir)/libcolltopo.so.0"'

EXTRA_DIST += spank/coll-topo.conf.in spank/enroot-hook.sh.in

if HAVE_SLURM
spankdir = $(libdir)/slurm
spank_LTLIBRARIES = spank_coll_topo.la
spank_coll_topo_la_SOURCES = $(plugin_shared_sources) topo/base/error.c \
	spank/plugin.c spank/plugin.h \
	spank/allocator.c \
	spank/counters.c \
	spank/endings.c \
	spank/helper.c spank/helper.h \
	spank/internals.c spank/internals.h \
	spank/layout.c spank/layout.h \
	spank/prolog.c spank/prolog.h \
	spank/slurmstepd.c \
	spank/spares.c spank/spares.h \
	spank/srun.c \
	spank/srun_options.c spank/srun_options.h \
	spank/task_environment.c spank/task_environment.h
spank_coll_topo_la_CPPFLAGS = $(AM_CPPFLAGS) $(SLURM_CPPFLAGS)
spank_coll_topo_la_LDFLAGS = -module -avoid-version -shared
spank_coll_topo_la_LIBADD = -ldl

# The administrator links these into Slurm's and enroot's configuration.
sitedir = $(pkgdatadir)
site_DATA = spank/coll-topo.conf
site_SCRIPTS = spank/60-coll-topo.sh
CLEANFILES += $(site_DATA) $(site_SCRIPTS)

spank/coll-topo.conf: spank/coll-topo.conf.in Makefile
	$(AM_V_GEN)$(fill_paths) $(srcdir)/spank/coll-topo.conf.in >$@

spank/60-coll-topo.sh: spank/enroot-hook.sh.in Makefile
	$(AM_V_GEN)$(fill_paths) $(srcdir)/spank/enroot-hook.sh.in >$@
endif
