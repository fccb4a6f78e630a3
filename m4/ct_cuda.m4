# The toolkit is needed only to build: the kernels are embedded, and the driver is opened at run time.
AC_DEFUN([CT_CUDA], [
AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@],
  [build the CUDA path, with the toolkit in DIR (default: if nvcc is found)])],
  [], [with_cuda=check])
AC_ARG_VAR([NVCCFLAGS], [more flags for nvcc, such as -ccbin g++-12])

ct_cuda=no
AS_CASE([$with_cuda],
  [no], [NVCC=],
  [yes|check], [AC_PATH_PROG([NVCC], [nvcc], [], [${CUDA_HOME:+$CUDA_HOME/bin:}$PATH:/usr/local/cuda/bin])],
  [AC_PATH_PROG([NVCC], [nvcc], [], [$with_cuda/bin])])

AS_IF([test -n "$NVCC"], [
  # nvcc knows where its headers are, which need not be beside it.
  AC_MSG_CHECKING([for a working CUDA toolkit, 12.4 or later])
  cat >conftest.cu <<EOF
#include <cuda.h>
static_assert(CUDA_VERSION >= 12040, "fabric handles need CUDA 12.4");
EOF
  AS_IF([$NVCC $NVCCFLAGS -std=c++17 -arch=sm_90 -ptx -MD -MF conftest.d -o conftest.ptx conftest.cu >&AS_MESSAGE_LOG_FD 2>&1], [
    ct_cuda_include=`tr ' ' '\n' <conftest.d | sed -n 's|/cuda\.h$||p' | sed 1q`
    test "$ct_cuda_include" = /usr/include || CUDA_CPPFLAGS="-isystem $ct_cuda_include"
    ct_cuda=yes
    for ct_arch in 80 90 100; do
      if $NVCC --list-gpu-code | grep -qx sm_$ct_arch; then
        CUDA_TARGETS="$CUDA_TARGETS -gencode arch=compute_$ct_arch,code=sm_$ct_arch"
        ct_cuda="$ct_cuda, sm_$ct_arch"
        ct_newest=compute_$ct_arch
      fi
    done
    CUDA_TARGETS="$CUDA_TARGETS -gencode arch=$ct_newest,code=$ct_newest"
  ])
  rm -f conftest.cu conftest.d conftest.ptx
  AC_MSG_RESULT([$ct_cuda])
])
AS_IF([test "$ct_cuda" = no && test "$with_cuda" != no && test "$with_cuda" != check],
  [AC_MSG_ERROR([--with-cuda was given, but no working nvcc of CUDA 12.4 or later was found])])

AC_SUBST([CUDA_CPPFLAGS])
AC_SUBST([CUDA_TARGETS])
AM_CONDITIONAL([HAVE_CUDA], [test "$ct_cuda" != no])
CT_SUMMARY([GPU memory (CUDA)], [$ct_cuda])
])
