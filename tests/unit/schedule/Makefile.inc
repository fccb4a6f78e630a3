check_LTLIBRARIES += libchecker.la
libchecker_la_SOURCES = tests/unit/schedule/checker.c tests/unit/schedule/checker.h \
	tests/unit/schedule/expression.c tests/unit/schedule/expression.h \
	tests/unit/schedule/layouts.c tests/unit/schedule/layouts.h

schedule_tests = tests/unit/schedule/test_checker tests/unit/schedule/test_proofs \
	tests/unit/schedule/test_program \
	tests/unit/schedule/test_selection tests/unit/schedule/test_topology
check_PROGRAMS += $(schedule_tests)
TESTS += $(schedule_tests)

schedule_test_libs = libchecker.la libunit.la $(runtime_libs) -lm
tests_unit_schedule_test_checker_LDADD = $(schedule_test_libs)
tests_unit_schedule_test_program_LDADD = $(schedule_test_libs)
tests_unit_schedule_test_proofs_LDADD = $(schedule_test_libs)
tests_unit_schedule_test_selection_LDADD = $(schedule_test_libs)
tests_unit_schedule_test_topology_LDADD = $(schedule_test_libs)
