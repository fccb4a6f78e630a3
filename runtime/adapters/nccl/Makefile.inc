nccl_sources = \
	runtime/adapters/nccl/calls.c runtime/adapters/nccl/calls.h \
	runtime/adapters/nccl/communicator.h \
	runtime/adapters/nccl/environment.c runtime/adapters/nccl/environment.h \
	runtime/adapters/nccl/interface.h \
	runtime/adapters/nccl/profiler.c \
	runtime/adapters/nccl/rank.c runtime/adapters/nccl/rank.h \
	runtime/adapters/nccl/steps.c runtime/adapters/nccl/steps.h

# libnccl-profiler.so is what NCCL loads when it is named none. As an auxiliary filter, ours gives
# way to that one wherever the loader finds it, in a container too.
lib_LTLIBRARIES += libnccl-profiler-colltopo.la
libnccl_profiler_colltopo_la_SOURCES = runtime/adapters/nccl/plugin.c
libnccl_profiler_colltopo_la_LIBADD = -ldl
libnccl_profiler_colltopo_la_LDFLAGS = -avoid-version -no-undefined -Wl,--auxiliary=libnccl-profiler.so
