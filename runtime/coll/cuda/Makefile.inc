kernel_sources = \
	runtime/coll/cuda/kernels/kernels.cu runtime/coll/cuda/kernels/arguments.h \
	runtime/coll/cuda/kernels/arithmetic.cuh runtime/coll/cuda/kernels/machine.cuh
EXTRA_DIST += $(kernel_sources)

if HAVE_CUDA
AM_CPPFLAGS += $(CUDA_CPPFLAGS)
cuda_sources = \
	runtime/coll/cuda/collectives/exchange.c \
	runtime/coll/cuda/collectives/internode.c \
	runtime/coll/cuda/collectives/job.c runtime/coll/cuda/collectives/job.h \
	runtime/coll/cuda/collectives/parts.c \
	runtime/coll/cuda/collectives/vector.c \
	runtime/coll/cuda/device.c runtime/coll/cuda/device.h \
	runtime/coll/cuda/domain/domain.c runtime/coll/cuda/domain/domain.h \
	runtime/coll/cuda/domain/grid.c runtime/coll/cuda/domain/grid.h \
	runtime/coll/cuda/domain/multicast.c \
	runtime/coll/cuda/domain/stages.c \
	runtime/coll/cuda/domain/survey.c runtime/coll/cuda/domain/survey.h \
	runtime/coll/cuda/domain/windows.c \
	runtime/coll/cuda/gpu/driver.c runtime/coll/cuda/gpu/driver.h \
	runtime/coll/cuda/gpu/gpu.c runtime/coll/cuda/gpu/gpu.h \
	runtime/coll/cuda/gpu/image.c \
	runtime/coll/cuda/gpu/memory.c runtime/coll/cuda/gpu/memory.h \
	runtime/coll/cuda/options.c runtime/coll/cuda/options.h \
	runtime/coll/cuda/proxy/backoff.h \
	runtime/coll/cuda/proxy/bounce.c runtime/coll/cuda/proxy/bounce.h \
	runtime/coll/cuda/proxy/messages.c runtime/coll/cuda/proxy/messages.h \
	runtime/coll/cuda/proxy/operations.c runtime/coll/cuda/proxy/operations.h \
	runtime/coll/cuda/proxy/watchdog.c runtime/coll/cuda/proxy/watchdog.h \
	runtime/coll/cuda/screen.c runtime/coll/cuda/screen.h

CLEANFILES += runtime/coll/cuda/kernels/kernels.fatbin
runtime/coll/cuda/gpu/image.lo: runtime/coll/cuda/kernels/kernels.fatbin
runtime/coll/cuda/kernels/kernels.fatbin: $(kernel_sources)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) $(NVCCFLAGS) -std=c++17 -fatbin $(CUDA_TARGETS) \
		-I$(top_srcdir) -I$(top_srcdir)/runtime/include -o $@ \
		$(top_srcdir)/runtime/coll/cuda/kernels/kernels.cu
else
cuda_sources = runtime/coll/cuda/device.h runtime/coll/cuda/absent.c
endif
