# These tests have a build of their own, which also works where there are no Autotools.
if HAVE_CUDA
.PHONY: cuda-standin
check_DATA = cuda-standin
cuda-standin:
	$(AM_V_GEN)$(MKDIR_P) tests/integration/cuda/built && $(MAKE) -s -C tests/integration/cuda/built NVCC=$(NVCC) \
		-f $(abs_top_srcdir)/tests/integration/cuda/offline/build.mk SOURCE=$(abs_top_srcdir) driver/libcuda.so.1
endif

clean-local:
	rm -rf tests/integration/cuda/built
