if HAVE_VERBS
verbs_sources = \
	runtime/transport/verbs/device/arena.c runtime/transport/verbs/device/arena.h \
	runtime/transport/verbs/device/keys.c runtime/transport/verbs/device/keys.h \
	runtime/transport/verbs/device/port.c runtime/transport/verbs/device/port.h \
	runtime/transport/verbs/device/queue.c runtime/transport/verbs/device/queue.h \
	runtime/transport/verbs/device/region.c runtime/transport/verbs/device/region.h \
	runtime/transport/verbs/device/site.c runtime/transport/verbs/device/site.h \
	runtime/transport/verbs/device/windows.c runtime/transport/verbs/device/windows.h \
	runtime/transport/verbs/path/completions.c \
	runtime/transport/verbs/path/handshake.c \
	runtime/transport/verbs/path/inbound.c \
	runtime/transport/verbs/path/outbound.c \
	runtime/transport/verbs/path/path.h \
	runtime/transport/verbs/path/requests.c \
	runtime/transport/verbs/path/wire.h \
	runtime/transport/verbs/setup/open.c \
	runtime/transport/verbs/setup/pairing.c runtime/transport/verbs/setup/pairing.h \
	runtime/transport/verbs/setup/probe.c runtime/transport/verbs/setup/probe.h \
	runtime/transport/verbs/setup/survey.c runtime/transport/verbs/setup/survey.h \
	runtime/transport/verbs/verbs.c runtime/transport/verbs/verbs.h
else
verbs_sources = runtime/transport/verbs/without.c
endif
