check_PROGRAMS += tests/runtime/matrix
tests_runtime_matrix_SOURCES = tests/runtime/matrix.c tests/runtime/trial.c tests/runtime/trial.h
tests_runtime_matrix_LDADD = $(runtime_libs)
