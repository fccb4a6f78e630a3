EXTRA_DIST += \
	tests/cuda/bench/allreduce.c tests/cuda/bench/bench.h tests/cuda/bench/kernels.c \
	tests/cuda/bench/main.c tests/cuda/check/check.h tests/cuda/check/failures.c \
	tests/cuda/check/main.c tests/cuda/check/results.c tests/cuda/check/scenarios.c \
	tests/cuda/check/trial.c tests/cuda/driver/context.c tests/cuda/driver/kernels.cc \
	tests/cuda/driver/memory.c tests/cuda/driver/sharing.c tests/cuda/driver/standin.h \
	tests/cuda/driver/stream.c tests/cuda/lib.sh tests/cuda/mutate tests/cuda/packages tests/cuda/offline/build.mk \
	tests/cuda/offline/standin_verbs.c tests/cuda/offline/without_json.c tests/cuda/ranks.c \
	tests/cuda/ranks.h tests/cuda/run tests/cuda/suite tests/cuda/test_build.py

if HAVE_CUDA
if HAVE_CHECK
check_PROGRAMS += tests/cuda/test_layout
TESTS += tests/cuda/test_layout
tests_cuda_test_layout_LDADD = libunit.la $(runtime_libs)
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
