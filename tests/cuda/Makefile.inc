if HAVE_CUDA
if HAVE_CHECK
check_PROGRAMS += tests/cuda/test_grid
TESTS += tests/cuda/test_grid
tests_cuda_test_grid_LDADD = libunit.la $(runtime_libs)
endif
endif

# The other tests have a build of their own, which also works where there are no Autotools.
if HAVE_CUDA
.PHONY: cuda-standin
check_DATA = cuda-standin
cuda-standin:
	$(AM_V_GEN)$(MKDIR_P) tests/cuda/built && $(MAKE) -s -C tests/cuda/built NVCC=$(NVCC) \
		-f $(abs_top_srcdir)/tests/cuda/offline/build.mk SOURCE=$(abs_top_srcdir) driver/libcuda.so.1
endif

clean-local:
	rm -rf tests/cuda/built
