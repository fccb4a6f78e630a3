check_PROGRAMS += tests/unit/runtime/telemetry/test_diagnosis
TESTS += tests/unit/runtime/telemetry/test_diagnosis
tests_unit_runtime_telemetry_test_diagnosis_SOURCES = tests/unit/runtime/telemetry/test_diagnosis.c
tests_unit_runtime_telemetry_test_diagnosis_LDADD = libunit.la $(runtime_libs)
check_PROGRAMS += tests/unit/runtime/telemetry/test_stall
TESTS += tests/unit/runtime/telemetry/test_stall
tests_unit_runtime_telemetry_test_stall_SOURCES = tests/unit/runtime/telemetry/test_stall.c
tests_unit_runtime_telemetry_test_stall_LDADD = libunit.la $(runtime_libs)
