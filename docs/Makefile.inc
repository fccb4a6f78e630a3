dist_doc_DATA = README.md CHANGELOG.md LICENSE
manualdir = $(docdir)/docs
dist_manual_DATA = docs/administration.md docs/algorithms.md docs/architecture.md docs/c-api.md \
	docs/cuda.md docs/diagnosing.md docs/hardware.md docs/launching.md docs/mpi.md \
	docs/performance.md docs/placement.md docs/policy.md docs/pytorch.md docs/rdma.md \
	docs/report.svg docs/spares.md docs/topology.md
examplesdir = $(docdir)/examples
examples_DATA = examples/policy.json
c_examplesdir = $(examplesdir)/c
c_examples_DATA = examples/c/allreduce.c examples/c/overlap.c examples/c/shrink.c
pytorch_examplesdir = $(examplesdir)/pytorch
pytorch_examples_DATA = examples/pytorch/megatron.sbatch examples/pytorch/srun.sbatch \
	examples/pytorch/survive.py examples/pytorch/torchrun.sbatch examples/pytorch/train.py

EXTRA_DIST += docs/man/from-help docs/man/coll-topo.1.in docs/man/colltopo.3.in \
	docs/man/spank_coll_topo.8.in
man_MANS = docs/man/colltopo.3
if CAN_RUN_COMMAND
man_MANS += docs/man/coll-topo.1
endif
if HAVE_SLURM
man_MANS += docs/man/spank_coll_topo.8
endif
CLEANFILES += $(man_MANS)

docs/man/coll-topo.1: docs/man/coll-topo.1.in docs/man/from-help coll-topo Makefile
	$(AM_V_GEN)$(fill_paths) $(srcdir)/$@.in | $(srcdir)/docs/man/from-help ./coll-topo >$@.new && \
		mv $@.new $@

docs/man/colltopo.3: docs/man/colltopo.3.in Makefile
	$(AM_V_GEN)$(fill_paths) $(srcdir)/$@.in >$@

docs/man/spank_coll_topo.8: docs/man/spank_coll_topo.8.in Makefile
	$(AM_V_GEN)$(fill_paths) $(srcdir)/$@.in >$@
