topo_unit_libs = libunit.la libtopo.la libbase.la
topo_units = tests/unit/topo/test_hostlist tests/unit/topo/test_node tests/unit/topo/test_fabric
check_PROGRAMS += $(topo_units)
TESTS += $(topo_units)
tests_unit_topo_test_hostlist_LDADD = $(topo_unit_libs)
tests_unit_topo_test_node_LDADD = $(topo_unit_libs)
tests_unit_topo_test_fabric_LDADD = $(topo_unit_libs)
