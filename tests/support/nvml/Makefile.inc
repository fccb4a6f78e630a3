# Tests put $(CT_BUILD)/tests/support/nvml/.libs on LD_LIBRARY_PATH. -rpath makes it shared.
check_LTLIBRARIES += tests/support/nvml/libnvidia-ml.la
tests_support_nvml_libnvidia_ml_la_SOURCES = tests/support/nvml/nvml.c
tests_support_nvml_libnvidia_ml_la_LDFLAGS = -rpath /nowhere -version-info 1:0:0
