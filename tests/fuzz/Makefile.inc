EXTRA_DIST += tests/fuzz

include tests/topo/Makefile.inc
