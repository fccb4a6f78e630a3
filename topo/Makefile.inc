# The loaders of the vendors' libraries, which the runtime links too.
noinst_LTLIBRARIES += libvendors.la
libvendors_la_SOURCES = topo/probe/nvml.c topo/probe/nvml.h topo/probe/throttle.c topo/probe/throttle.h
libvendors_la_LIBADD = -ldl
if HAVE_VERBS
libvendors_la_SOURCES += topo/probe/libibverbs.c topo/probe/libibverbs.h
endif

noinst_LTLIBRARIES += libtopo.la
libtopo_la_SOURCES = \
	topo/check/check.h \
	topo/check/findings.c topo/check/findings.h \
	topo/check/links.c \
	topo/check/nodes.c \
	topo/check/rails.c \
	topo/check/slurm.c \
	topo/draw/svg.c topo/draw/svg.h \
	topo/fabric/build.c topo/fabric/build.h \
	topo/fabric/derive/aggregates.c \
	topo/fabric/derive/capacity.c \
	topo/fabric/derive/derive.c topo/fabric/derive/derive.h \
	topo/fabric/derive/dragonfly.c \
	topo/fabric/derive/groups.c \
	topo/fabric/derive/index.c \
	topo/fabric/derive/levels.c \
	topo/fabric/derive/order.c \
	topo/fabric/derive/rails.c \
	topo/fabric/derive/regions.c \
	topo/fabric/derive/shared.c \
	topo/fabric/derive/storage.c \
	topo/fabric/description.c topo/fabric/description.h \
	topo/fabric/fabric.c topo/fabric/fabric.h \
	topo/fabric/hops.c \
	topo/fabric/merge.c \
	topo/fabric/rate.c topo/fabric/rate.h \
	topo/fabric/snapshot.c \
	topo/fabric/summary.c topo/fabric/summary.h \
	topo/fabric/torus.c topo/fabric/torus.h \
	topo/hostlist.c topo/hostlist.h \
	topo/node/devices.c topo/node/devices.h \
	topo/node/draft.c topo/node/draft.h \
	topo/node/json.h \
	topo/node/json_read.c \
	topo/node/json_write.c \
	topo/node/node.c topo/node/node.h \
	topo/node/override.c \
	topo/node/pair.c \
	topo/node/pci.h \
	topo/probe/amd.c \
	topo/probe/hwloc.c \
	topo/probe/nvidia.c \
	topo/probe/probe.c \
	topo/probe/probes.h \
	topo/probe/sweep.c topo/probe/sweep.h \
	topo/probe/verbs.c \
	topo/read/cloud.c topo/read/cloud.h \
	topo/read/formats.c topo/read/formats.h \
	topo/read/hwloc.c \
	topo/read/iblinkinfo.c \
	topo/read/ibnetdiscover.c \
	topo/read/ibnetdiscover_ports.c \
	topo/read/instance_names.c \
	topo/read/json.c \
	topo/read/lldp.c topo/read/lldp.h \
	topo/read/nccl.c \
	topo/read/nvidia_smi.c \
	topo/read/prefix.c topo/read/prefix.h \
	topo/read/readers.c topo/read/readers.h \
	topo/read/rocm_smi.c \
	topo/read/slurm.c topo/read/slurm.h \
	topo/read/slurm_conf.c \
	topo/read/slurm_yaml.c \
	topo/read/snapshot.c \
	topo/read/source.c topo/read/source.h \
	topo/show/fabric_picture.c \
	topo/show/fabric_text.c \
	topo/show/node_picture.c \
	topo/show/node_text.c \
	topo/show/show.h \
	topo/show/slurm_export.c \
	topo/base/cpuset.c topo/base/cpuset.h \
	topo/base/ints.h \
	topo/base/json.h \
	topo/base/table.c topo/base/table.h \
	topo/base/text.c topo/base/text.h \
	topo/base/xml.c topo/base/xml.h
libtopo_la_LIBADD = libvendors.la $(HWLOC_LIBS) $(TOPO_LIBS)
AM_CPPFLAGS += $(TOPO_CFLAGS)

systemdunitdir = $(prefix)/lib/systemd/system
dist_systemdunit_DATA = topo/systemd/coll-topo-discover.timer
nodist_systemdunit_DATA = coll-topo-discover.service
EXTRA_DIST += topo/systemd/coll-topo-discover.service.in
CLEANFILES += coll-topo-discover.service
coll-topo-discover.service: topo/systemd/coll-topo-discover.service.in Makefile
	$(AM_V_GEN)$(fill_paths) $(srcdir)/topo/systemd/$@.in >$@
