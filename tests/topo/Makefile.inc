# Tests put $(CT_BUILD)/tests/topo/standin/.libs on LD_LIBRARY_PATH. -rpath makes it shared.
check_LTLIBRARIES += tests/topo/standin/libnvidia-ml.la
tests_topo_standin_libnvidia_ml_la_SOURCES = tests/topo/standin/nvml.c
tests_topo_standin_libnvidia_ml_la_LDFLAGS = -rpath /nowhere -version-info 1:0:0
