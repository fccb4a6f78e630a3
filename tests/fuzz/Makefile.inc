include tests/topo/Makefile.inc
