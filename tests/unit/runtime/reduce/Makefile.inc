check_PROGRAMS += tests/unit/runtime/reduce/test_reduce
TESTS += tests/unit/runtime/reduce/test_reduce
tests_unit_runtime_reduce_test_reduce_SOURCES = tests/unit/runtime/reduce/test_reduce.c \
	tests/unit/runtime/reduce/reference.c tests/unit/runtime/reduce/reference.h
tests_unit_runtime_reduce_test_reduce_LDADD = libunit.la libreduce.la -lm
