# The MPI adapter needs no MPI to build: it learns the library's ABI at run time.
AC_DEFUN([CT_MPI], [
AC_ARG_ENABLE([mpi], [AS_HELP_STRING([--disable-mpi], [do not build libcolltopo-mpi.so])])
ct_mpi="no (disabled)"
AS_IF([test "$enable_mpi" != no],
  [AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#if __SIZEOF_POINTER__ != 8 || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error
#endif
]])], [ct_mpi=yes], [ct_mpi="no (needs a 64-bit little-endian machine)"])])
AM_CONDITIONAL([BUILD_MPI_ADAPTER], [test "$ct_mpi" = yes])
CT_SUMMARY([MPI adapter], [$ct_mpi])
])
