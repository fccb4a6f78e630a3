check_PROGRAMS += tests/unit/topo/base/file tests/unit/topo/base/netif
TESTS += tests/unit/topo/base/file tests/unit/topo/base/netif
tests_unit_topo_base_file_LDADD = libunit.la libbase.la
tests_unit_topo_base_netif_LDADD = libunit.la libbase.la
