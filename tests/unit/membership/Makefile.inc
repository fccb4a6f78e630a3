check_PROGRAMS += tests/unit/membership/test_scale
TESTS += tests/unit/membership/test_scale
tests_unit_membership_test_scale_LDADD = libunit.la $(runtime_libs)
