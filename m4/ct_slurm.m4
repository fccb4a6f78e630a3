AC_DEFUN([CT_SLURM], [
AC_ARG_WITH([slurm], [AS_HELP_STRING([--with-slurm@<:@=PREFIX@:>@],
  [build the plugin, for the Slurm installed in PREFIX @<:@default: if found@:>@])],
  [], [with_slurm=auto])
AS_CASE([$with_slurm], [yes|no|auto], [], [SLURM_CPPFLAGS="-isystem $with_slurm/include"])
AC_SUBST([SLURM_CPPFLAGS])

slurm_release=no
AS_IF([test "$with_slurm" != no], [
  ct_saved_cppflags=$CPPFLAGS
  CPPFLAGS="$SLURM_CPPFLAGS $CPPFLAGS"
  AS_IF([test -z "$SLURM_CPPFLAGS" || test -f "$with_slurm/include/slurm/spank.h"], [
    AC_CHECK_HEADER([slurm/spank.h], [
      AC_COMPUTE_INT([slurm_version], [SLURM_VERSION_NUMBER], [#include <slurm/slurm.h>],
        [slurm_version=0])
      AS_IF([test "$slurm_version" -ge $((0x160500))],
        [slurm_release=$(printf '%d.%02d' $((slurm_version >> 16)) $((slurm_version >> 8 & 255)))])
    ], [], [#include <stdint.h>])
  ])
  CPPFLAGS=$ct_saved_cppflags
  AS_IF([test "$slurm_release" = no && test "$with_slurm" != auto],
    [AC_MSG_ERROR([found no headers of Slurm 22.05 or later (Debian: libslurm-dev)])])
])
AM_CONDITIONAL([HAVE_SLURM], [test "$slurm_release" != no])
AS_IF([test "$slurm_release" = no],
  [CT_SUMMARY([Slurm plugin], [no (needs the headers of Slurm 22.05 or later)])],
  [CT_SUMMARY([Slurm plugin], [yes, for Slurm $slurm_release])])
])
