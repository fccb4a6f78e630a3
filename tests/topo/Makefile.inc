# Tests put $(CT_BUILD)/tests/topo/standin/.libs on LD_LIBRARY_PATH. -rpath makes it shared.
check_LTLIBRARIES += tests/topo/standin/libnvidia-ml.la
tests_topo_standin_libnvidia_ml_la_SOURCES = tests/topo/standin/nvml.c
tests_topo_standin_libnvidia_ml_la_LDFLAGS = -rpath /nowhere -version-info 1:0:0

EXTRA_DIST += tests/topo-speed tests/topo/suite tests/topo/packages tests/topo/conftest.py \
	tests/topo/machines.py tests/topo/standin/nvml_abi.c tests/topo/test_corpus.py \
	tests/topo/test_discover.py tests/topo/test_fabric.py tests/topo/test_formats.py \
	tests/topo/test_node.py tests/topo/test_slurm.py
