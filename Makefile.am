ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -I$(top_srcdir)/runtime/include \
	$(JANSSON_CFLAGS) $(HWLOC_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -fvisibility=hidden -Wall -Wextra -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes $(WERROR_CFLAGS)

# Each part appends to these.
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
BUILT_SOURCES =
CLEANFILES =
TESTS =
EXTRA_DIST = README.md LICENSE docs

include topo/base/Makefile.inc
include topo/Makefile.inc
include runtime/Makefile.inc
include launcher/Makefile.inc
include launcher/cli/Makefile.inc
include spank/Makefile.inc
include examples/Makefile.inc
include tests/Makefile.inc
