kernel_sources = \
	runtime/cuda/kernels/kernels.cu runtime/cuda/kernels/arguments.h \
	runtime/cuda/kernels/arithmetic.cuh runtime/cuda/kernels/machine.cuh
EXTRA_DIST += $(kernel_sources)

if HAVE_CUDA
AM_CPPFLAGS += $(CUDA_CPPFLAGS)
cuda_sources = runtime/cuda/device.h runtime/cuda/gpu/image.c \
	runtime/cuda/collectives/crossing.c runtime/cuda/collectives/exchange.c \
	runtime/cuda/collectives/job.c runtime/cuda/collectives/job.h \
	runtime/cuda/collectives/parts.c runtime/cuda/collectives/vector.c runtime/cuda/device.c \
	runtime/cuda/domain/domain.c runtime/cuda/domain/domain.h runtime/cuda/domain/layout.c \
	runtime/cuda/domain/layout.h runtime/cuda/domain/multicast.c runtime/cuda/domain/stages.c \
	runtime/cuda/domain/survey.c runtime/cuda/domain/survey.h runtime/cuda/domain/windows.c \
	runtime/cuda/gpu/driver.c runtime/cuda/gpu/driver.h runtime/cuda/gpu/gpu.c \
	runtime/cuda/gpu/gpu.h runtime/cuda/gpu/memory.c runtime/cuda/gpu/memory.h \
	runtime/cuda/options.c runtime/cuda/options.h runtime/cuda/relay/backoff.h \
	runtime/cuda/relay/courier.c runtime/cuda/relay/courier.h runtime/cuda/relay/errand.c \
	runtime/cuda/relay/errand.h runtime/cuda/relay/parcel.c runtime/cuda/relay/parcel.h \
	runtime/cuda/relay/watch.c runtime/cuda/relay/watch.h runtime/cuda/screen.c \
	runtime/cuda/screen.h

CLEANFILES += runtime/cuda/kernels/kernels.fatbin
runtime/cuda/gpu/image.lo: runtime/cuda/kernels/kernels.fatbin
runtime/cuda/kernels/kernels.fatbin: $(kernel_sources)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) $(NVCCFLAGS) -std=c++17 -fatbin $(CUDA_TARGETS) \
		-I$(top_srcdir) -I$(top_srcdir)/runtime/include -o $@ \
		$(top_srcdir)/runtime/cuda/kernels/kernels.cu
else
cuda_sources = runtime/cuda/device.h runtime/cuda/absent.c
endif
