AC_PREREQ([2.69])
AC_INIT([pmulua], [0.1.0])
AC_CONFIG_SRCDIR([include/pmulua.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-pax -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_CANONICAL_HOST

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

PKG_CHECK_MODULES([LUA], [lua5.4], [],
  [PKG_CHECK_MODULES([LUA], [lua >= 5.4 lua < 5.5], [],
    [AC_MSG_ERROR([Lua 5.4 was not found; install liblua5.4-dev])])])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11], [],
  [AC_MSG_ERROR([Jansson was not found; install libjansson-dev])])
PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.35], [],
  [AC_MSG_ERROR([SQLite 3.35 or later was not found; install libsqlite3-dev])])
PKG_CHECK_MODULES([TRACEEVENT], [libtraceevent >= 1.5], [],
  [AC_MSG_ERROR([libtraceevent 1.5 or later was not found; install libtraceevent-dev])])
PKG_CHECK_MODULES([NCURSES], [ncursesw], [],
  [AC_MSG_ERROR([ncursesw was not found; install libncurses-dev])])
PKG_CHECK_MODULES([DW], [libdw >= 0.171 libelf], [DW_LIBS="$DW_LIBS -ldl"],
  [AC_MSG_ERROR([libdw was not found; install libdw-dev])])
AC_ARG_VAR([PYTHON], [Python 3, which compiles the event tables])
AC_CHECK_PROGS([PYTHON], [python3])
test -n "$PYTHON" || AC_MSG_ERROR([Python 3 was not found; install python3])
AC_CHECK_HEADER([uthash.h], [], [AC_MSG_ERROR([uthash.h was not found; install uthash-dev])])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test $have_cmocka = yes])
PMULUA_LIBPERF
PMULUA_BPF

AC_ARG_WITH([collectd],
  [AS_HELP_STRING([--with-collectd=DIR],
    [collectd's headers @<:@/usr/include/collectd@:>@; --without-collectd builds no plugin])],
  [], [with_collectd=check])
AS_CASE([$with_collectd],
  [yes|no|check], [COLLECTD_INCLUDE=/usr/include/collectd],
  [COLLECTD_INCLUDE=$with_collectd])
AC_MSG_CHECKING([for collectd's headers])
have_collectd=no
if test "$with_collectd" != no && test -f "$COLLECTD_INCLUDE/core/daemon/plugin.h"; then
  have_collectd=yes
fi
AC_MSG_RESULT([$have_collectd])
AS_CASE([$have_collectd/$with_collectd],
  [no/check], [AC_MSG_WARN([the collectd plugin will not be built; install collectd-dev for it])],
  [yes/*|no/no], [],
  [AC_MSG_ERROR([$COLLECTD_INCLUDE has no core/daemon/plugin.h; install collectd-dev])])
AC_SUBST([COLLECTD_INCLUDE])
AM_CONDITIONAL([HAVE_COLLECTD], [test $have_collectd = yes])

AC_ARG_WITH([collectd-plugindir],
  [AS_HELP_STRING([--with-collectd-plugindir=DIR],
    [where the plugin goes, such as /usr/lib/collectd @<:@EPREFIX/lib/collectd@:>@])],
  [collectddir=$withval], [collectddir='${exec_prefix}/lib/collectd'])
AC_SUBST([collectddir])

AC_CHECK_HEADER([perf/perf_dlfilter.h], [have_dlfilter=yes],
  [have_dlfilter=no
   AC_MSG_WARN([the plugin for perf script will not be built; install linux-perf for it])])
AM_CONDITIONAL([HAVE_DLFILTER], [test $have_dlfilter = yes])

AC_ARG_WITH([itt],
  [AS_HELP_STRING([--with-itt=DIR],
    [where ittnotify.h is, for the collector of ITT tasks @<:@/usr/include@:>@])],
  [], [with_itt=check])
AS_CASE([$with_itt], [yes|no|check], [ITT_INCLUDE=/usr/include], [ITT_INCLUDE=$with_itt])
have_itt=no
AS_IF([test "$with_itt" != no && test -f "$ITT_INCLUDE/ittnotify.h"], [have_itt=yes],
  [test "$with_itt" != no && test "$with_itt" != check],
  [AC_MSG_ERROR([$ITT_INCLUDE has no ittnotify.h; name the folder that has it])])
AC_SUBST([ITT_INCLUDE])
AM_CONDITIONAL([HAVE_ITT], [test $have_itt = yes])

AC_ARG_WITH([dygraphs],
  [AS_HELP_STRING([--with-dygraphs=DIR],
    [where dygraph.min.js 2.2 and its LICENSE.txt are @<:@libjs-dygraphs's@:>@;
     --without-dygraphs builds no HTML report])],
  [], [with_dygraphs=check])
AS_CASE([$with_dygraphs],
  [yes|no|check], [DYGRAPHS=/usr/share/javascript/dygraphs/dygraph.min.js
                   DYGRAPHS_LICENCE=/usr/share/doc/libjs-dygraphs/copyright],
  [DYGRAPHS=$with_dygraphs/dygraph.min.js DYGRAPHS_LICENCE=$with_dygraphs/LICENSE.txt])
AC_MSG_CHECKING([for dygraphs and its licence])
have_dygraphs=no
if test "$with_dygraphs" != no && test -f "$DYGRAPHS" && test -f "$DYGRAPHS_LICENCE"; then
  have_dygraphs=yes
fi
AC_MSG_RESULT([$have_dygraphs])
AS_CASE([$have_dygraphs/$with_dygraphs],
  [no/check], [AC_MSG_WARN([pmulua report will write no HTML; install libjs-dygraphs for that])],
  [yes/*|no/no], [],
  [AC_MSG_ERROR([$DYGRAPHS or $DYGRAPHS_LICENCE is missing; install libjs-dygraphs])])
test $have_dygraphs = yes || DYGRAPHS=
AC_SUBST([DYGRAPHS])
AC_SUBST([DYGRAPHS_LICENCE])

AC_ARG_VAR([LOWDOWN], [lowdown, which makes the man pages])
AC_CHECK_PROGS([LOWDOWN], [lowdown])
test -n "$LOWDOWN" || AC_MSG_WARN([the man pages will not be made; install lowdown for them])
AM_CONDITIONAL([HAVE_LOWDOWN], [test -n "$LOWDOWN"])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
WARN_CFLAGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla"
WARN_CFLAGS="$WARN_CFLAGS -Wwrite-strings -Wundef -Wno-format-truncation"
test "$enable_werror" != yes || WARN_CFLAGS="$WARN_CFLAGS -Werror"
AC_SUBST([WARN_CFLAGS])

AC_CONFIG_FILES([Makefile pmulua.pc])
AC_OUTPUT
