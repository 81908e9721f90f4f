# PMULUA_LIBPERF: copies libperf from the kernel's source into ./libperf of the build tree.
AC_DEFUN([PMULUA_LIBPERF], [
AC_ARG_WITH([linux-source],
  [AS_HELP_STRING([--with-linux-source=DIR|TARBALL],
    [kernel source that libperf is built from @<:@found in /usr/src@:>@])],
  [linux_source=$withval], [linux_source=])

AC_MSG_CHECKING([for the kernel source])
if test -z "$linux_source" || test "$linux_source" = yes; then
  linux_source=
  for candidate in /usr/src/linux-source-6.12 /usr/src/linux-source-6.12.tar.* \
      /usr/src/linux-source-6.1 /usr/src/linux-source-6.1.tar.* /usr/src/linux-source-* \
      /usr/src/linux; do
    if test -f "$candidate" || test -f "$candidate/tools/lib/perf/evsel.c"; then
      linux_source=$candidate
      break
    fi
  done
fi
AC_MSG_RESULT([${linux_source:-none}])
test -e "$linux_source" || AC_MSG_ERROR([libperf is built from the kernel's source, and none was found.
Install the package linux-source-6.12, or pass --with-linux-source=DIR|TARBALL.])

# Unpacking takes ten seconds, so it is done again only when the source has changed.
libperf_stamp=`ls -ldL --full-time "$linux_source"`
if test "$libperf_stamp" != "`cat libperf/stamp 2>/dev/null`"; then
  AC_MSG_NOTICE([copying libperf from $linux_source])
  rm -rf libperf
  mkdir -p libperf/uapi/linux
  if test -d "$linux_source"; then
    tar -C "$linux_source" -cf - tools/lib tools/include tools/arch | tar -C libperf -xf -
  else
    tar -C libperf -xf "$linux_source" --strip-components=1 --wildcards \
      --no-wildcards-match-slash '*/tools/lib' '*/tools/include' '*/tools/arch'
  fi
  test -f libperf/tools/lib/perf/evsel.c ||
    AC_MSG_ERROR([$linux_source has no tools/lib/perf; name the source of Linux 6.1 or later])
  # Everything must agree with libperf on the size of perf_event_attr.
  cp libperf/tools/include/uapi/linux/perf_event.h libperf/uapi/linux/
  echo "$libperf_stamp" >libperf/stamp
fi

AS_CASE([$host_cpu],
  [x86_64|i?86], [LINUX_ARCH=x86],
  [aarch64*], [LINUX_ARCH=arm64],
  [powerpc*], [LINUX_ARCH=powerpc],
  [riscv*], [LINUX_ARCH=riscv],
  [s390*], [LINUX_ARCH=s390],
  [LINUX_ARCH=$host_cpu])
AC_SUBST([LINUX_ARCH])
])
