schedule_sources = \
	runtime/coll/algorithms/algorithm.c runtime/coll/algorithms/algorithm.h \
	runtime/coll/algorithms/builder.c runtime/coll/algorithms/builder.h \
	runtime/coll/algorithms/compose/compose.h \
	runtime/coll/algorithms/compose/direct_alltoall.c \
	runtime/coll/algorithms/compose/flat.c \
	runtime/coll/algorithms/compose/pairwise.c \
	runtime/coll/algorithms/compose/rail_alltoall.c \
	runtime/coll/algorithms/compose/shares.c runtime/coll/algorithms/compose/shares.h \
	runtime/coll/algorithms/compose/spares.c \
	runtime/coll/algorithms/compose/two_level.c \
	runtime/coll/algorithms/patterns/binomial.c \
	runtime/coll/algorithms/patterns/direct.c \
	runtime/coll/algorithms/patterns/double_tree.c \
	runtime/coll/algorithms/patterns/doubling.c \
	runtime/coll/algorithms/patterns/halving.c \
	runtime/coll/algorithms/patterns/kary_tree.c \
	runtime/coll/algorithms/patterns/leaf.c \
	runtime/coll/algorithms/patterns/pattern.h \
	runtime/coll/algorithms/patterns/ring.c \
	runtime/coll/algorithms/patterns/tree.c runtime/coll/algorithms/patterns/tree.h \
	runtime/coll/algorithms/schedule.h \
	runtime/coll/select/cost.c runtime/coll/select/cost.h runtime/coll/select/pieces.h \
	runtime/coll/select/selection.c runtime/coll/select/selection.h \
	runtime/coll/select/tuning.c runtime/coll/select/tuning.h \
	runtime/collective.h \
	runtime/membership/hierarchy.c runtime/membership/hierarchy.h
