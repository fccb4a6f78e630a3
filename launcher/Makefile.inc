noinst_LTLIBRARIES += liblauncher.la
liblauncher_la_SOURCES = $(spec_sources) launcher/plan.h launcher/job/policy.h launcher/task/task.h

# These need only libc and topo/base/error.c, so the plugin builds them too.
spec_sources = launcher/job/shape.c launcher/job/shape.h launcher/job/spec.c launcher/job/spec.h \
	launcher/job/words.c launcher/job/words.h

coll_topo_launcher_sources =
