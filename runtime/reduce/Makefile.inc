noinst_LTLIBRARIES += libreduce.la
libreduce_la_SOURCES = runtime/reduce/reduce.c runtime/reduce/reduce.h runtime/reduce/isa.h \
	runtime/reduce/lookahead.h \
	runtime/reduce/vector.h runtime/reduce/kernels.h runtime/reduce/avx512.c \
	runtime/reduce/avx2.c runtime/reduce/neon.c runtime/reduce/portable.c
