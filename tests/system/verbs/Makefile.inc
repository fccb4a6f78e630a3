check_PROGRAMS += tests/system/verbs/stream
tests_system_verbs_stream_LDADD = $(runtime_libs)
