check_PROGRAMS += tests/verbs/stream
tests_verbs_stream_LDADD = $(runtime_libs)

if HAVE_VERBS
if HAVE_CHECK
check_LTLIBRARIES += libverbsstandin.la
libverbsstandin_la_SOURCES = tests/verbs/standin/fabric.h \
	tests/verbs/standin/objects.c tests/verbs/standin/objects.h tests/verbs/standin/traffic.c \
	tests/verbs/standin/job.c tests/verbs/standin/job.h \
	tests/verbs/standin/flow.c tests/verbs/standin/flow.h

check_PROGRAMS += tests/verbs/standin/test_setup tests/verbs/standin/test_traffic
TESTS += tests/verbs/standin/test_setup tests/verbs/standin/test_traffic
tests_verbs_standin_test_setup_LDADD = libverbsstandin.la libunit.la $(runtime_libs)
tests_verbs_standin_test_traffic_LDADD = libverbsstandin.la libunit.la $(runtime_libs)
endif
endif
