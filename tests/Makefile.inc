if HAVE_CHECK
check_LTLIBRARIES += libunit.la
libunit_la_SOURCES = tests/unit/unit.c tests/unit/unit.h
libunit_la_LIBADD = $(CHECK_LIBS)

include tests/unit/topo/base/Makefile.inc
include tests/unit/topo/Makefile.inc
include tests/unit/launcher/Makefile.inc
include tests/unit/runtime/coll/Makefile.inc
include tests/unit/runtime/membership/Makefile.inc
include tests/unit/runtime/reduce/Makefile.inc
include tests/unit/runtime/telemetry/Makefile.inc
include tests/unit/runtime/verbs/Makefile.inc
include tests/unit/runtime/cuda/Makefile.inc
endif

include tests/integration/agreement/Makefile.inc
include tests/integration/runtime/Makefile.inc
include tests/integration/ofi/Makefile.inc
include tests/system/verbs/Makefile.inc
include tests/integration/cuda/Makefile.inc
include tests/support/nvml/Makefile.inc

print-units:
	@echo $(TESTS)
