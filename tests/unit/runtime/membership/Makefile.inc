check_PROGRAMS += tests/unit/runtime/membership/test_scale
TESTS += tests/unit/runtime/membership/test_scale
tests_unit_runtime_membership_test_scale_LDADD = libunit.la $(runtime_libs)
