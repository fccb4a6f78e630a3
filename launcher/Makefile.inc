noinst_LTLIBRARIES += liblauncher.la
liblauncher_la_SOURCES = $(spec_sources) \
	launcher/job/json_line.c launcher/job/json_line.h \
	launcher/job/policy.c launcher/job/policy.h \
	launcher/job/policy_reader.c launcher/job/policy_reader.h \
	launcher/order/anneal.c launcher/order/anneal.h \
	launcher/order/graph.c launcher/order/graph.h \
	launcher/order/locate.c launcher/order/locate.h \
	launcher/order/order.c launcher/order/order.h \
	launcher/order/pack.c launcher/order/pack.h \
	launcher/order/traffic.c launcher/order/traffic.h \
	launcher/output/explain.c \
	launcher/output/figures.c launcher/output/figures.h \
	launcher/output/files.c \
	launcher/output/picture.c \
	launcher/plan.c launcher/plan.h \
	launcher/seating/assumed.c launcher/seating/assumed.h \
	launcher/seating/binding.c launcher/seating/binding.h \
	launcher/seating/gpu_order.c launcher/seating/gpu_order.h \
	launcher/seating/rails.c launcher/seating/rails.h \
	launcher/seating/seating.c launcher/seating/seating.h \
	launcher/task/gpu_list.c launcher/task/gpu_list.h \
	launcher/task/handout.c launcher/task/handout.h \
	launcher/task/task.c launcher/task/task.h \
	launcher/task/variables.c launcher/task/variables.h

# These need only libc and topo/base/error.c, so the plugin builds them too.
spec_sources = launcher/job/shape.c launcher/job/shape.h launcher/job/spec.c launcher/job/spec.h \
	launcher/job/words.c launcher/job/words.h
