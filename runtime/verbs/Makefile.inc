verbs_sources = runtime/verbs/verbs.h runtime/verbs/setup/vote.c runtime/verbs/setup/vote.h

if HAVE_VERBS
verbs_sources += runtime/verbs/verbs.c runtime/verbs/rails.h \
	runtime/verbs/device/library.c runtime/verbs/device/library.h \
	runtime/verbs/device/port.c runtime/verbs/device/port.h \
	runtime/verbs/device/queue.c runtime/verbs/device/queue.h \
	runtime/verbs/device/region.c runtime/verbs/device/region.h \
	runtime/verbs/setup/probe.c runtime/verbs/setup/probe.h \
	runtime/verbs/setup/survey.c runtime/verbs/setup/survey.h \
	runtime/verbs/lane/arena.c runtime/verbs/lane/arena.h \
	runtime/verbs/lane/handshake.c runtime/verbs/lane/lane.c runtime/verbs/lane/lane.h \
	runtime/verbs/lane/link.c runtime/verbs/lane/path.c runtime/verbs/lane/inbound.c \
	runtime/verbs/lane/outbound.c runtime/verbs/lane/wire.h
else
verbs_sources += runtime/verbs/without.c
endif
