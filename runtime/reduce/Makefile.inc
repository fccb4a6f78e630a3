noinst_LTLIBRARIES += libreduce.la
libreduce_la_SOURCES =
