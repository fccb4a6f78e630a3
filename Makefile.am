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
EXTRA_DIST = .ci .clang-format .clang-tidy coll-topo.spec debian examples ruff.toml tests

# Takes a template, and prints it with the installed paths.
fill_paths = $(MKDIR_P) $(@D) && sed -e 's|@bindir[@]|$(bindir)|g' -e 's|@libdir[@]|$(libdir)|g' \
	-e 's|@sysconfdir[@]|$(sysconfdir)|g' -e 's|@docdir[@]|$(docdir)|g' \
	-e 's|@pkgdatadir[@]|$(pkgdatadir)|g' -e 's|@VERSION[@]|$(VERSION)|g'

include topo/base/Makefile.inc
include topo/Makefile.inc
include runtime/Makefile.inc
include launcher/Makefile.inc
include launcher/cli/Makefile.inc
include spank/Makefile.inc
include docs/Makefile.inc
include examples/first-hour/Makefile.inc
include tests/Makefile.inc

# Some folders go into the tarball whole, and must lose what a build in the source tree left there.
dist-hook:
	chmod -R u+w $(distdir)
	cd $(distdir) && rm -rf $(check_PROGRAMS) $(check_LTLIBRARIES) tests/integration/cuda/built
	find $(distdir) \( -name __pycache__ -o -name .deps -o -name .libs -o -name .dirstamp \
		-o -name '*.o' -o -name '*.lo' -o -name '*.log' -o -name '*.trs' \) -prune -exec rm -r {} +
