# PMULUA_LIBPERF: copies libperf and the vendors' event tables from the kernel's source into
# ./libperf of the build tree.
AC_DEFUN([PMULUA_LIBPERF], [
AC_ARG_WITH([linux-source],
  [AS_HELP_STRING([--with-linux-source=DIR|TARBALL],
    [kernel source of libperf and the event tables @<:@found in /usr/src@:>@])],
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

libperf_tables=tools/perf/pmu-events/arch
libperf_parts="tools/lib tools/include tools/arch $libperf_tables/x86 $libperf_tables/arm64"
# Unpacking takes ten seconds, so it is done again only when the source or that list has changed.
libperf_stamp="`ls -ldL --full-time "$linux_source"` $libperf_parts"
if test "$libperf_stamp" != "`cat libperf/stamp 2>/dev/null`"; then
  AC_MSG_NOTICE([copying libperf and the event tables from $linux_source])
  rm -rf libperf
  mkdir -p libperf/uapi/linux
  if test -d "$linux_source"; then
    tar -C "$linux_source" -cf - $libperf_parts | tar -C libperf -xf -
  else
    printf '*/%s\n' $libperf_parts | tar -C libperf -xf "$linux_source" --strip-components=1 \
      --wildcards --no-wildcards-match-slash -T -
  fi
  for libperf_file in tools/lib/perf/evsel.c $libperf_tables/x86/mapfile.csv \
      $libperf_tables/arm64/mapfile.csv; do
    test -f libperf/$libperf_file ||
      AC_MSG_ERROR([$linux_source has no $libperf_file; name the source of Linux 6.1 or later])
  done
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
