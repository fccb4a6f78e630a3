noinst_LTLIBRARIES += libruntime.la
libruntime_la_SOURCES = $(schedule_sources) $(report_sources) $(verbs_sources) $(cuda_sources) \
	runtime/api/api.h \
	runtime/api/groups.c \
	runtime/api/operations.c \
	runtime/api/validate.c \
	runtime/cache_line.h \
	runtime/control/connect/descriptor.c runtime/control/connect/descriptor.h \
	runtime/control/digest.h \
	runtime/control/health.c runtime/control/health.h \
	runtime/control/connect/huddle.c runtime/control/connect/huddle.h \
	runtime/control/connect/lobby.c runtime/control/connect/lobby.h \
	runtime/control/watch/monitor.c runtime/control/watch/monitor.h \
	runtime/control/watch/pulse.c runtime/control/watch/pulse.h \
	runtime/control/watch/roll_call.c runtime/control/watch/roll_call.h \
	runtime/control/roster.c runtime/control/roster.h \
	runtime/control/signature.c runtime/control/signature.h \
	runtime/control/connect/switchboard.c runtime/control/connect/switchboard.h \
	runtime/control/thread.h \
	runtime/direct/direct.c runtime/direct/direct.h \
	runtime/direct/patterns.c runtime/direct/patterns.h \
	runtime/direct/transfer.c runtime/direct/transfer.h \
	runtime/engine/call.h \
	runtime/engine/engine.c runtime/engine/engine.h \
	runtime/engine/layout.h \
	runtime/engine/port.c runtime/engine/port.h \
	runtime/engine/program.c runtime/engine/program.h \
	runtime/group/lanes/census.c runtime/group/lanes/census.h \
	runtime/group/lanes/collectives.c runtime/group/lanes/collectives.h \
	runtime/group/create.c \
	runtime/group/destroy.c \
	runtime/group/group.h \
	runtime/group/lanes/lane.c runtime/group/lanes/lane.h \
	runtime/group/life.h \
	runtime/group/lanes/messages.c runtime/group/lanes/messages.h \
	runtime/group/regroup.c \
	runtime/group/request.c runtime/group/request.h \
	runtime/group/lanes/runner.c runtime/group/lanes/runner.h \
	runtime/group/settings.c runtime/group/settings.h \
	runtime/group/submit.c \
	runtime/rendezvous/client.c runtime/rendezvous/client.h \
	runtime/rendezvous/protocol.h \
	runtime/rendezvous/server.c runtime/rendezvous/server.h \
	runtime/transport/shm/segment.c runtime/transport/shm/segment.h \
	runtime/transport/shm/shm.c runtime/transport/shm/shm.h \
	runtime/transport/tcp/outlet.c runtime/transport/tcp/outlet.h \
	runtime/transport/tcp/receiver.c runtime/transport/tcp/receiver.h \
	runtime/transport/tcp/sender.c runtime/transport/tcp/sender.h \
	runtime/transport/tcp/tcp.c runtime/transport/tcp/tcp.h \
	runtime/transport/tcp/wire.h \
	runtime/transport/transport.h
runtime_libs = libruntime.la libreduce.la libnvml.la libbase.la -ldl -lm

include_HEADERS = runtime/include/colltopo.h
pkgconfig_DATA = runtime/colltopo.pc
lib_LTLIBRARIES += libcolltopo.la
libcolltopo_la_SOURCES =
libcolltopo_la_LIBADD = $(runtime_libs)
libcolltopo_la_LDFLAGS = -version-info 0:0:0 -no-undefined -Wl,-z,nodelete

include runtime/schedule/Makefile.inc
include runtime/reduce/Makefile.inc
include runtime/report/Makefile.inc
include runtime/verbs/Makefile.inc
include runtime/cuda/Makefile.inc
include runtime/mpi/Makefile.inc
include runtime/torch/Makefile.inc
