check_PROGRAMS += tests/unit/base/file tests/unit/base/netif
TESTS += tests/unit/base/file tests/unit/base/netif
tests_unit_base_file_LDADD = libunit.la libbase.la
tests_unit_base_netif_LDADD = libunit.la libbase.la
