# The script compiles or runs the other two, so they are no documentation, which may be left out.
first_hourdir = $(pkgdatadir)
first_hour_DATA = examples/first-hour/first-hour.sbatch examples/first-hour/torch_allreduce.py \
	examples/mpi_allreduce.c
CLEANFILES += examples/first-hour/first-hour.sbatch

examples/first-hour/first-hour.sbatch: examples/first-hour/first-hour.sbatch.in Makefile
	$(AM_V_GEN)$(fill_paths) $(srcdir)/$@.in >$@
