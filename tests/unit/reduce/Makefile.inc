check_PROGRAMS += tests/unit/reduce/test_reduce
TESTS += tests/unit/reduce/test_reduce
tests_unit_reduce_test_reduce_SOURCES = tests/unit/reduce/test_reduce.c \
	tests/unit/reduce/reference.c tests/unit/reduce/reference.h
tests_unit_reduce_test_reduce_LDADD = libunit.la libreduce.la -lm
