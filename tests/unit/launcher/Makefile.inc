check_LTLIBRARIES += liblauncherfixtures.la
liblauncherfixtures_la_SOURCES = tests/unit/launcher/fixtures.c tests/unit/launcher/fixtures.h
launcher_unit_libs = liblauncherfixtures.la libunit.la liblauncher.la libtopo.la libbase.la

launcher_units = tests/unit/launcher/test_spec tests/unit/launcher/test_policy \
	tests/unit/launcher/test_order tests/unit/launcher/test_binding tests/unit/launcher/test_task \
	tests/unit/launcher/test_slurm tests/unit/launcher/test_frameworks tests/unit/launcher/test_map \
	tests/unit/launcher/test_choose tests/unit/launcher/test_pattern
check_PROGRAMS += $(launcher_units)
TESTS += $(launcher_units)
tests_unit_launcher_test_spec_LDADD = $(launcher_unit_libs)
tests_unit_launcher_test_policy_LDADD = $(launcher_unit_libs)
tests_unit_launcher_test_order_LDADD = $(launcher_unit_libs)
tests_unit_launcher_test_binding_LDADD = $(launcher_unit_libs)
tests_unit_launcher_test_task_LDADD = $(launcher_unit_libs)
tests_unit_launcher_test_choose_LDADD = $(launcher_unit_libs)
tests_unit_launcher_test_map_LDADD = $(launcher_unit_libs)
tests_unit_launcher_test_slurm_LDADD = $(launcher_unit_libs)
tests_unit_launcher_test_frameworks_LDADD = $(launcher_unit_libs)
tests_unit_launcher_test_pattern_SOURCES = tests/unit/launcher/test_pattern.c \
	launcher/cli/bench/pattern.c
tests_unit_launcher_test_pattern_LDADD = libunit.la libreduce.la

if HAVE_SLURM
check_PROGRAMS += tests/unit/launcher/test_layout
TESTS += tests/unit/launcher/test_layout
tests_unit_launcher_test_layout_SOURCES = tests/unit/launcher/test_layout.c spank/layout.c
tests_unit_launcher_test_layout_CPPFLAGS = $(AM_CPPFLAGS) $(SLURM_CPPFLAGS)
tests_unit_launcher_test_layout_LDADD = libunit.la libbase.la
endif
