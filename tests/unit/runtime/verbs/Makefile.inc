if HAVE_VERBS
check_LTLIBRARIES += libverbsstandin.la
libverbsstandin_la_SOURCES = tests/support/verbs/fabric.h \
	tests/support/verbs/objects.c tests/support/verbs/objects.h tests/support/verbs/traffic.c \
	tests/unit/runtime/verbs/job.c tests/unit/runtime/verbs/job.h \
	tests/unit/runtime/verbs/flow.c tests/unit/runtime/verbs/flow.h

verbs_units = tests/unit/runtime/verbs/test_memory tests/unit/runtime/verbs/test_setup \
	tests/unit/runtime/verbs/test_site tests/unit/runtime/verbs/test_traffic
check_PROGRAMS += $(verbs_units)
TESTS += $(verbs_units)
tests_unit_runtime_verbs_test_memory_LDADD = libverbsstandin.la libunit.la $(runtime_libs)
tests_unit_runtime_verbs_test_site_LDADD = libverbsstandin.la libunit.la $(runtime_libs)
tests_unit_runtime_verbs_test_setup_LDADD = libverbsstandin.la libunit.la $(runtime_libs)
tests_unit_runtime_verbs_test_traffic_LDADD = libverbsstandin.la libunit.la $(runtime_libs)

check_PROGRAMS += tests/perf/verbs-cpu/null_device
tests_perf_verbs_cpu_null_device_LDADD = libverbsstandin.la libunit.la $(runtime_libs)
endif
