# The readers' libraries, and the headers of those that discovery opens at run time.
AC_DEFUN([CT_TOPO], [
PKG_CHECK_MODULES([TOPO], [expat yaml-0.1])

AC_CHECK_HEADER([infiniband/ibnetdisc.h],
    [ct_sweep=yes; AC_DEFINE([HAVE_IBNETDISC], [1], [Define to sweep InfiniBand with libibnetdisc.])],
    [ct_sweep="no (needs libibnetdisc-dev and libibmad-dev)"])
CT_SUMMARY([InfiniBand sweep], [$ct_sweep])
])
