kernel_sources = \
	runtime/coll/cuda/kernels/arguments.h \
	runtime/coll/cuda/kernels/arithmetic.cuh \
	runtime/coll/cuda/kernels/call.cuh \
	runtime/coll/cuda/kernels/chunks.cuh \
	runtime/coll/cuda/kernels/collective.cuh \
	runtime/coll/cuda/kernels/inline.cuh \
	runtime/coll/cuda/kernels/kernels.cu \
	runtime/coll/cuda/kernels/machine.cuh \
	runtime/coll/cuda/kernels/messages.cuh \
	runtime/coll/cuda/kernels/shared.h \
	runtime/coll/cuda/kernels/signals.cuh \
	runtime/coll/cuda/kernels/vectors.cuh
EXTRA_DIST += $(kernel_sources)

if HAVE_CUDA
AM_CPPFLAGS += $(CUDA_CPPFLAGS)
cuda_sources = \
	runtime/coll/cuda/device.c \
	runtime/coll/cuda/device.h \
	runtime/coll/cuda/domain/domain.c \
	runtime/coll/cuda/domain/domain.h \
	runtime/coll/cuda/domain/grid.c \
	runtime/coll/cuda/domain/grid.h \
	runtime/coll/cuda/domain/multicast.c \
	runtime/coll/cuda/domain/stages.c \
	runtime/coll/cuda/domain/survey.c \
	runtime/coll/cuda/domain/survey.h \
	runtime/coll/cuda/domain/windows.c \
	runtime/coll/cuda/gpu/driver.c \
	runtime/coll/cuda/gpu/driver.h \
	runtime/coll/cuda/gpu/gpu.c \
	runtime/coll/cuda/gpu/gpu.h \
	runtime/coll/cuda/gpu/image.c \
	runtime/coll/cuda/gpu/memory.c \
	runtime/coll/cuda/gpu/memory.h \
	runtime/coll/cuda/gpu/order.c \
	runtime/coll/cuda/gpu/order.h \
	runtime/coll/cuda/gpu/pci.c \
	runtime/coll/cuda/gpu/pci.h \
	runtime/coll/cuda/launch/collective.c \
	runtime/coll/cuda/launch/collective.h \
	runtime/coll/cuda/launch/messages.c \
	runtime/coll/cuda/launch/messages.h \
	runtime/coll/cuda/options.c \
	runtime/coll/cuda/options.h \
	runtime/coll/cuda/proxy/backoff.h \
	runtime/coll/cuda/proxy/collectives.c \
	runtime/coll/cuda/proxy/collectives.h \
	runtime/coll/cuda/proxy/internode.c \
	runtime/coll/cuda/proxy/internode.h \
	runtime/coll/cuda/proxy/messages.c \
	runtime/coll/cuda/proxy/messages.h \
	runtime/coll/cuda/proxy/proxy.c \
	runtime/coll/cuda/proxy/proxy.h \
	runtime/coll/cuda/proxy/watchdog.c \
	runtime/coll/cuda/proxy/watchdog.h \
	runtime/coll/cuda/screen.c \
	runtime/coll/cuda/screen.h

CLEANFILES += runtime/coll/cuda/kernels/kernels.fatbin
runtime/coll/cuda/gpu/image.lo: runtime/coll/cuda/kernels/kernels.fatbin
runtime/coll/cuda/kernels/kernels.fatbin: $(kernel_sources)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) $(NVCCFLAGS) -std=c++17 -fatbin $(CUDA_TARGETS) \
		-I$(top_srcdir) -I$(top_srcdir)/runtime/include -o $@ \
		$(top_srcdir)/runtime/coll/cuda/kernels/kernels.cu
else
cuda_sources = runtime/coll/cuda/device.h runtime/coll/cuda/absent.c
endif
