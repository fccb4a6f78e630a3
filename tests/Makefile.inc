if HAVE_CHECK
check_LTLIBRARIES += libunit.la
libunit_la_SOURCES = tests/unit/unit.c tests/unit/unit.h
libunit_la_LIBADD = $(CHECK_LIBS)

include tests/unit/base/Makefile.inc
include tests/unit/topo/Makefile.inc
include tests/unit/launcher/Makefile.inc
include tests/unit/schedule/Makefile.inc
include tests/unit/membership/Makefile.inc
include tests/unit/reduce/Makefile.inc
include tests/unit/report/Makefile.inc
endif

include tests/runtime/Makefile.inc
include tests/verbs/Makefile.inc
include tests/cuda/Makefile.inc
include tests/topo/Makefile.inc

print-units:
	@echo $(TESTS)
