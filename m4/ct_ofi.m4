# libfabric is opened at run time, so only its headers are needed.
AC_DEFUN([CT_OFI], [
AC_ARG_WITH([libfabric], [AS_HELP_STRING([--with-libfabric@<:@=PREFIX@:>@],
    [build the transport for EFA, Slingshot and Omni-Path (default: if found)])],
    [], [with_libfabric=check])
AS_CASE([$with_libfabric], [yes|no|check], [], [OFI_CFLAGS="-isystem $with_libfabric/include"])
have_ofi=no
ct_saved_cppflags=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $OFI_CFLAGS"
AS_IF([test "$with_libfabric" != no],
    [AC_CHECK_DECL([FI_HMEM_CUDA], [have_ofi=yes], [], [[#include <rdma/fi_domain.h>]])])
CPPFLAGS=$ct_saved_cppflags
AS_CASE([$with_libfabric:$have_ofi], [no:*|check:*|*:yes], [],
    [AC_MSG_ERROR([--with-libfabric needs the headers of libfabric 1.9 or later])])
AC_SUBST([OFI_CFLAGS])
AM_CONDITIONAL([HAVE_OFI], [test "$have_ofi" = yes])
CT_SUMMARY([libfabric], [$have_ofi])
])
