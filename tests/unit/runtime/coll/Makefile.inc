check_LTLIBRARIES += libchecker.la
libchecker_la_SOURCES = tests/unit/runtime/coll/checker.c tests/unit/runtime/coll/checker.h \
	tests/unit/runtime/coll/expression.c tests/unit/runtime/coll/expression.h \
	tests/unit/runtime/coll/layouts.c tests/unit/runtime/coll/layouts.h

schedule_tests = tests/unit/runtime/coll/test_checker tests/unit/runtime/coll/test_proofs \
	tests/unit/runtime/coll/test_program \
	tests/unit/runtime/coll/test_selection tests/unit/runtime/coll/test_topology
check_PROGRAMS += $(schedule_tests)
TESTS += $(schedule_tests)

schedule_test_libs = libchecker.la libunit.la $(runtime_libs) -lm
tests_unit_runtime_coll_test_checker_LDADD = $(schedule_test_libs)
tests_unit_runtime_coll_test_program_LDADD = $(schedule_test_libs)
tests_unit_runtime_coll_test_proofs_LDADD = $(schedule_test_libs)
tests_unit_runtime_coll_test_selection_LDADD = $(schedule_test_libs)
tests_unit_runtime_coll_test_topology_LDADD = $(schedule_test_libs)
