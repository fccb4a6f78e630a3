if HAVE_OFI
check_LTLIBRARIES += tests/support/ofi/libfabric.la
tests_support_ofi_libfabric_la_SOURCES = tests/support/ofi/strict.c
tests_support_ofi_libfabric_la_LDFLAGS = -version-info 1:0:0 -rpath /nowhere
tests_support_ofi_libfabric_la_LIBADD = -ldl

check_PROGRAMS += tests/integration/ofi/device
tests_integration_ofi_device_LDADD = $(runtime_libs)
endif
