if BUILD_MPI_ADAPTER
# It is preloaded into every task, so it links only libc and opens the rest when needed.
lib_LTLIBRARIES += libcolltopo-mpi.la
libcolltopo_mpi_la_SOURCES = topo/base/error.c \
	runtime/adapters/mpi/call.h \
	runtime/adapters/mpi/collectives.c \
	runtime/adapters/mpi/entry.h \
	runtime/adapters/mpi/lifetime.c \
	runtime/adapters/mpi/narrow.c runtime/adapters/mpi/narrow.h \
	runtime/adapters/mpi/native/datatype.c runtime/adapters/mpi/native/datatype.h \
	runtime/adapters/mpi/native/library.c runtime/adapters/mpi/native/library.h \
	runtime/adapters/mpi/native/local.c runtime/adapters/mpi/native/local.h \
	runtime/adapters/mpi/native/messaging.c runtime/adapters/mpi/native/messaging.h \
	runtime/adapters/mpi/native/pairs.c runtime/adapters/mpi/native/pairs.h \
	runtime/adapters/mpi/native/route.c runtime/adapters/mpi/native/route.h \
	runtime/adapters/mpi/native/status.c runtime/adapters/mpi/native/status.h \
	runtime/adapters/mpi/options.c runtime/adapters/mpi/options.h \
	runtime/adapters/mpi/recording.c runtime/adapters/mpi/recording.h \
	runtime/adapters/mpi/requests.c \
	runtime/adapters/mpi/serve/communicator.c runtime/adapters/mpi/serve/communicator.h \
	runtime/adapters/mpi/serve/gpu.c runtime/adapters/mpi/serve/gpu.h \
	runtime/adapters/mpi/serve/loader.c runtime/adapters/mpi/serve/loader.h \
	runtime/adapters/mpi/serve/model.c runtime/adapters/mpi/serve/model.h \
	runtime/adapters/mpi/serve/pending.c runtime/adapters/mpi/serve/pending.h \
	runtime/adapters/mpi/serve/region.c runtime/adapters/mpi/serve/region.h \
	runtime/adapters/mpi/serve/repeat.h \
	runtime/adapters/mpi/serve/serve.c runtime/adapters/mpi/serve/serve.h \
	runtime/adapters/mpi/serve/shortcut.c runtime/adapters/mpi/serve/shortcut.h \
	runtime/adapters/mpi/serve/sizes.c runtime/adapters/mpi/serve/sizes.h \
	runtime/adapters/mpi/serve/steering.c runtime/adapters/mpi/serve/steering.h \
	runtime/adapters/mpi/serve/team.c runtime/adapters/mpi/serve/team.h \
	runtime/adapters/mpi/serve/transfer.c runtime/adapters/mpi/serve/transfer.h \
	runtime/adapters/mpi/stats.c runtime/adapters/mpi/stats.h
libcolltopo_mpi_la_LIBADD = -ldl
libcolltopo_mpi_la_LDFLAGS = -avoid-version -no-undefined -Wl,-z,nodelete
endif
