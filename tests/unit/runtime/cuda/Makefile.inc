if HAVE_CUDA
check_PROGRAMS += tests/unit/runtime/cuda/test_grid
TESTS += tests/unit/runtime/cuda/test_grid
tests_unit_runtime_cuda_test_grid_LDADD = libunit.la $(runtime_libs)
endif
