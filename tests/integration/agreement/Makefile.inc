check_PROGRAMS += tests/integration/agreement/simulate
tests_integration_agreement_simulate_SOURCES = \
	tests/integration/agreement/checks.c \
	tests/integration/agreement/main.c \
	tests/integration/agreement/schedule.c \
	tests/integration/agreement/simulation.c tests/integration/agreement/simulation.h
tests_integration_agreement_simulate_LDADD = $(runtime_libs)
