# The readers' libraries, and the headers of those that discovery opens at run time.
AC_DEFUN([CT_TOPO], [
PKG_CHECK_MODULES([TOPO], [expat yaml-0.1])

AC_CHECK_TYPE([struct ibv_gid_entry], [ct_verbs_probe=yes], [ct_verbs_probe=no],
    [#include <infiniband/verbs.h>])
AS_IF([test "$ct_verbs_probe" = yes],
    [AC_DEFINE([HAVE_VERBS_PROBE], [1], [Define to query RDMA ports with libibverbs.])],
    [ct_verbs_probe="no (needs libibverbs-dev)"])
CT_SUMMARY([RDMA rates and RoCE GIDs], [$ct_verbs_probe])

AC_CHECK_HEADER([infiniband/ibnetdisc.h],
    [ct_sweep=yes; AC_DEFINE([HAVE_IBNETDISC], [1], [Define to sweep InfiniBand with libibnetdisc.])],
    [ct_sweep="no (needs libibnetdisc-dev and libibmad-dev)"])
CT_SUMMARY([InfiniBand sweep], [$ct_sweep])
])
