EXTRA_DIST += examples/cluster examples/lib/fabric.sh examples/lib/setup.sh examples/lib/slurm.sh
