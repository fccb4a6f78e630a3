schedule_sources = \
	runtime/schedule/algorithm.c \
	runtime/schedule/algorithm.h \
	runtime/schedule/builder.c \
	runtime/schedule/builder.h \
	runtime/schedule/collective.h \
	runtime/schedule/compose/compose.h \
	runtime/schedule/compose/direct_alltoall.c \
	runtime/schedule/compose/flat.c \
	runtime/schedule/compose/lanes.c \
	runtime/schedule/compose/pairwise.c \
	runtime/schedule/compose/rail_alltoall.c \
	runtime/schedule/cost.c \
	runtime/schedule/cost.h \
	runtime/schedule/hierarchy.c \
	runtime/schedule/hierarchy.h \
	runtime/schedule/patterns/binomial.c \
	runtime/schedule/patterns/direct.c \
	runtime/schedule/patterns/double_tree.c \
	runtime/schedule/patterns/doubling.c \
	runtime/schedule/patterns/halving.c \
	runtime/schedule/patterns/kary_tree.c \
	runtime/schedule/patterns/leaf.c \
	runtime/schedule/patterns/pattern.h \
	runtime/schedule/patterns/ring.c \
	runtime/schedule/patterns/tree.c \
	runtime/schedule/patterns/tree.h \
	runtime/schedule/schedule.h \
	runtime/schedule/selection.c \
	runtime/schedule/selection.h \
	runtime/schedule/tuning.c \
	runtime/schedule/tuning.h

# Only the command simulates.
simulator_sources = \
	runtime/schedule/simulate/network.c \
	runtime/schedule/simulate/network.h \
	runtime/schedule/simulate/routing.c \
	runtime/schedule/simulate/simulation.c \
	runtime/schedule/simulate/simulation.h
