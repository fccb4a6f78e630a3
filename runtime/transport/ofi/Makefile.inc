if HAVE_OFI
ofi_sources = \
	runtime/transport/ofi/inbound.c \
	runtime/transport/ofi/ofi.c runtime/transport/ofi/ofi.h \
	runtime/transport/ofi/open.c \
	runtime/transport/ofi/outbound.c \
	runtime/transport/ofi/provider.c runtime/transport/ofi/provider.h \
	runtime/transport/ofi/rail.c runtime/transport/ofi/rail.h \
	runtime/transport/ofi/recovery.c \
	runtime/transport/ofi/registry.c \
	runtime/transport/ofi/silence.c
AM_CPPFLAGS += $(OFI_CFLAGS)
else
ofi_sources = runtime/transport/ofi/without.c
endif
