# PMULUA_BPF: finds libbpf, and a clang that can compile the cpu engine's BPF programs.
AC_DEFUN([PMULUA_BPF], [
AC_ARG_WITH([bpf],
  [AS_HELP_STRING([--without-bpf], [leave out the BPF programs, which make the cpu engine cheaper])],
  [], [with_bpf=check])
AC_ARG_VAR([CLANG], [clang, which compiles the BPF programs])
have_bpf=no
AS_IF([test "$with_bpf" != no], [
  AC_CHECK_PROGS([CLANG], [clang])
  PKG_CHECK_MODULES([BPF], [libbpf >= 1.0], [have_bpf=yes], [:])
  # The programs run on any architecture, so in a cross build too this machine's headers will do.
  BPF_INCLUDES="-idirafter /usr/include/`gcc -print-multiarch 2>/dev/null`"
  AC_MSG_CHECKING([whether BPF programs can be built])
  printf '#include <%s>\n' linux/bpf.h bpf/bpf_helpers.h |
    ${CLANG:-false} -target bpf $BPF_INCLUDES -x c -c -o /dev/null - 2>&AS_MESSAGE_LOG_FD ||
    have_bpf=no
  AC_MSG_RESULT([$have_bpf])])
AS_CASE([$have_bpf/$with_bpf],
  [no/check], [AC_MSG_WARN([the cpu engine will cost busy machines more; install clang and libbpf-dev])],
  [no/yes], [AC_MSG_ERROR([BPF programs cannot be built; install clang and libbpf-dev])])
test $have_bpf = yes || BPF_LIBS=
AC_SUBST([BPF_INCLUDES])
AM_CONDITIONAL([HAVE_BPF], [test $have_bpf = yes])
])
