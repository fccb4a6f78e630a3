# libibverbs is opened at run time, so only its header is needed.
AC_DEFUN([CT_VERBS], [
AC_ARG_WITH([verbs], [AS_HELP_STRING([--without-verbs], [leave out the RDMA transport])],
    [], [with_verbs=check])
have_verbs=no
AS_IF([test "$with_verbs" != no],
    [AC_CHECK_DECL([ibv_is_fork_initialized], [have_verbs=yes], [],
        [[#include <infiniband/verbs.h>]])])
AS_IF([test "$with_verbs:$have_verbs" = yes:no],
    [AC_MSG_ERROR([--with-verbs needs infiniband/verbs.h of rdma-core 35 or later])])
AS_IF([test "$have_verbs" = yes], [AC_DEFINE([HAVE_VERBS], [1], [RDMA ports are probed and used.])])
AM_CONDITIONAL([HAVE_VERBS], [test "$have_verbs" = yes])
CT_SUMMARY([RDMA (libibverbs)], [$have_verbs])
])
