check_PROGRAMS += tests/unit/report/test_diagnosis tests/unit/report/test_pattern
TESTS += tests/unit/report/test_diagnosis tests/unit/report/test_pattern
tests_unit_report_test_diagnosis_SOURCES = tests/unit/report/test_diagnosis.c
tests_unit_report_test_diagnosis_LDADD = libunit.la $(runtime_libs)
tests_unit_report_test_pattern_SOURCES = tests/unit/report/test_pattern.c \
	launcher/cli/bench/pattern.c
tests_unit_report_test_pattern_LDADD = libunit.la libreduce.la
