if BUILD_MPI_ADAPTER
# It is preloaded into every task, so it links only libc and opens the rest when needed.
lib_LTLIBRARIES += libcolltopo-mpi.la
libcolltopo_mpi_la_SOURCES = topo/base/error.c \
	runtime/mpi/call.h runtime/mpi/collectives.c runtime/mpi/entry.h runtime/mpi/lifetime.c \
	runtime/mpi/narrow.c runtime/mpi/narrow.h runtime/mpi/native/datatype.c \
	runtime/mpi/native/datatype.h runtime/mpi/native/library.c runtime/mpi/native/library.h \
	runtime/mpi/native/local.c runtime/mpi/native/local.h runtime/mpi/native/route.c \
	runtime/mpi/native/route.h runtime/mpi/options.c runtime/mpi/options.h \
	runtime/mpi/serve/communicator.c runtime/mpi/serve/communicator.h \
	runtime/mpi/serve/gpu.c runtime/mpi/serve/gpu.h runtime/mpi/serve/loader.c \
	runtime/mpi/serve/loader.h runtime/mpi/serve/region.c runtime/mpi/serve/region.h \
	runtime/mpi/serve/serve.c runtime/mpi/serve/serve.h \
	runtime/mpi/serve/shortcut.c runtime/mpi/serve/shortcut.h runtime/mpi/serve/team.c \
	runtime/mpi/serve/team.h runtime/mpi/serve/transfer.c runtime/mpi/serve/transfer.h \
	runtime/mpi/stats.c runtime/mpi/stats.h
libcolltopo_mpi_la_LIBADD = -ldl
libcolltopo_mpi_la_LDFLAGS = -avoid-version -no-undefined -Wl,-z,nodelete
endif
