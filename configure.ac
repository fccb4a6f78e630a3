AC_PREREQ([2.69])
AC_INIT([coll-topo], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static dlopen])
AC_CANONICAL_HOST
PKG_INSTALLDIR

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR_CFLAGS=-Werror])
AC_SUBST([WERROR_CFLAGS])

PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11])
PKG_CHECK_MODULES([CHECK], [check >= 0.15], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

AC_ARG_ENABLE([runtime-only], [AS_HELP_STRING([--enable-runtime-only],
    [require only what `make libcolltopo.la' needs, as the Python package does])])
AS_IF([test "$enable_runtime_only" != yes], [
    PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.2])
    CT_TOPO
])
CT_SLURM
CT_VERBS
CT_OFI
CT_CUDA
CT_MPI
CT_SUMMARY([Unit tests (Check)], [$have_check])

AM_CONDITIONAL([CAN_RUN_COMMAND], [test "$cross_compiling" = no])

AC_CONFIG_FILES([Makefile runtime/colltopo.pc])
AC_OUTPUT

AS_ECHO(["
coll-topo $PACKAGE_VERSION will be installed in $prefix
$ct_summary
"])
