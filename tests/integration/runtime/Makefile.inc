check_PROGRAMS += tests/integration/runtime/matrix tests/integration/runtime/scenarios
trial_sources = tests/integration/runtime/trial.c tests/integration/runtime/trial.h
tests_integration_runtime_matrix_SOURCES = tests/integration/runtime/matrix.c $(trial_sources)
tests_integration_runtime_matrix_LDADD = $(runtime_libs)
tests_integration_runtime_scenarios_SOURCES = tests/integration/runtime/scenarios.c tests/integration/runtime/scenario.h tests/integration/runtime/teams.c \
	$(trial_sources)
tests_integration_runtime_scenarios_LDADD = $(runtime_libs)

check_PROGRAMS += tests/integration/runtime/survivor
tests_integration_runtime_survivor_LDADD = $(runtime_libs)

check_LTLIBRARIES += tests/integration/runtime/allocator.la
tests_integration_runtime_allocator_la_LDFLAGS = -module -avoid-version -rpath /nowhere
check_PROGRAMS += tests/integration/runtime/buffers
tests_integration_runtime_buffers_LDADD = $(runtime_libs)
