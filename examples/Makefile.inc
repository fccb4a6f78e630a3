EXTRA_DIST += \
	examples/c \
	examples/cluster \
	examples/demo \
	examples/lib/fabric.sh examples/lib/setup.sh examples/lib/slurm.sh \
	examples/mpi_allreduce.c
