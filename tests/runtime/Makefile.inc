check_PROGRAMS += tests/runtime/matrix tests/runtime/scenarios
trial_sources = tests/runtime/trial.c tests/runtime/trial.h
tests_runtime_matrix_SOURCES = tests/runtime/matrix.c $(trial_sources)
tests_runtime_matrix_LDADD = $(runtime_libs)
tests_runtime_scenarios_SOURCES = tests/runtime/scenarios.c tests/runtime/scenario.h tests/runtime/teams.c \
	$(trial_sources)
tests_runtime_scenarios_LDADD = $(runtime_libs)

check_LTLIBRARIES += tests/runtime/allocator.la
tests_runtime_allocator_la_LDFLAGS = -module -avoid-version -rpath /nowhere
