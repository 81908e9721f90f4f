ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include -I$(srcdir)/lib -Ilib -isystem libperf/uapi \
	$(patsubst -I%,-isystem %,$(LUA_CFLAGS) $(JANSSON_CFLAGS) $(SQLITE_CFLAGS)) \
	$(patsubst -I%,-isystem %,$(filter -I%,$(NCURSES_CFLAGS) $(DW_CFLAGS))) \
	-DPL_VERSION='"$(VERSION)"' -DPL_LIBEXECDIR='"$(pkglibexecdir)"'
AM_CFLAGS = -std=gnu11 -pthread -fvisibility=hidden $(WARN_CFLAGS)

## libperf, from the kernel source that configure unpacked

KERNEL_TOOLS = libperf/tools
LIBPERF_CPPFLAGS = -D_GNU_SOURCE -isystem $(KERNEL_TOOLS)/lib/perf/include \
	-isystem $(KERNEL_TOOLS)/lib -isystem $(KERNEL_TOOLS)/include \
	-isystem $(KERNEL_TOOLS)/arch/$(LINUX_ARCH)/include \
	-isystem $(KERNEL_TOOLS)/arch/$(LINUX_ARCH)/include/uapi -isystem $(KERNEL_TOOLS)/include/uapi

noinst_LTLIBRARIES = libkernelperf.la libshim.la libpmulua.la

nodist_libkernelperf_la_SOURCES = \
	libperf/tools/lib/perf/core.c libperf/tools/lib/perf/cpumap.c \
	libperf/tools/lib/perf/evlist.c libperf/tools/lib/perf/evsel.c \
	libperf/tools/lib/perf/lib.c libperf/tools/lib/perf/mmap.c \
	libperf/tools/lib/perf/threadmap.c libperf/tools/lib/perf/xyarray.c \
	libperf/tools/lib/api/fd/array.c libperf/tools/lib/zalloc.c
libkernelperf_la_CPPFLAGS = $(LIBPERF_CPPFLAGS) -Dsyscall=pl_libperf_syscall -DLIBPERF_API=
libkernelperf_la_CFLAGS = -std=gnu11 -fvisibility=hidden -fno-strict-aliasing -w

# The kernel's headers replace some of the system's, so only the shim may see them.
libshim_la_SOURCES = lib/source/libperf.c
libshim_la_CPPFLAGS = -I$(srcdir)/lib $(LIBPERF_CPPFLAGS) -DLIBPERF_API=
libshim_la_CFLAGS = $(AM_CFLAGS) -fno-strict-aliasing

## The library

# A shell command that prints the file $(2) as an array named $(1).
as_c_array = { echo "static const unsigned char $(1)[] = {"; \
	od -An -v -tu1 $(2) | sed 's/[0-9][0-9]*/&,/g'; echo '};'; }
BUILT_SOURCES =

libpmulua_la_SOURCES = include/pmulua_daemon.h
include lib/base/sources.mk
include lib/event/sources.mk
include lib/metric/sources.mk
include lib/target/sources.mk
include lib/source/sources.mk
include lib/trace/sources.mk
include lib/rule/sources.mk
include lib/record/sources.mk
include lib/action/sources.mk
include lib/output/sources.mk
include lib/run/sources.mk
include lib/script/sources.mk
libpmulua_la_LIBADD = libshim.la libkernelperf.la $(LUA_LIBS) $(JANSSON_LIBS) $(SQLITE_LIBS) \
	$(TRACEEVENT_LIBS) $(BPF_LIBS) -lm

# The standard library is compiled in, so that the hosts need no files beside them.
PRELUDE = scripts/guard.lua scripts/pmulua.lua
BUILT_SOURCES += lib/script/prelude.inc
lib/script/prelude.inc: $(PRELUDE)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && for file in $^; do \
	  $(call as_c_array,$$(basename $$file .lua),$$file); \
	done >$@.new && mv $@.new $@

# The system calls that the target's C library has numbers for.
BUILT_SOURCES += lib/trace/syscalls.inc
lib/trace/syscalls.inc:
	$(AM_V_GEN)$(MKDIR_P) $(@D) && echo '#include <sys/syscall.h>' | \
	  $(CC) $(CPPFLAGS) $(CFLAGS) -E -dM -x c - | \
	  sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/{"\1", SYS_\1},/p' | sort >$@.new && mv $@.new $@

# The helper's path is compiled in, and must follow a change of prefix.
lib/action/exec.lo: Makefile

## The same code as a shared library. The hosts have it built in, and do not look for this one.

# libtool's current:revision:age. It follows pmulua.h, and not the release.
ABI_VERSION = 0:0:0

lib_LTLIBRARIES = lib/libpmulua.la
lib_libpmulua_la_SOURCES =
lib_libpmulua_la_LIBADD = libpmulua.la
lib_libpmulua_la_LDFLAGS = -version-info $(ABI_VERSION) -no-undefined -Wl,-z,defs \
	-Wl,--version-script=$(srcdir)/lib/pmulua.map
EXTRA_lib_libpmulua_la_DEPENDENCIES = lib/pmulua.map
include_HEADERS = include/pmulua.h include/pmulua_marker.h include/pmulua_marker_board.h \
	include/pmulua_marker_impl.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = pmulua.pc

## The hosts

bin_PROGRAMS = pmulua
include cli/sources.mk
include cli/page/page.mk
include lib/import/sources.mk
pmulua_LDADD = libimport.la libpmulua.la $(NCURSES_LIBS) $(DW_LIBS)

pkglibexec_PROGRAMS = pmulua-spawn
pmulua_spawn_SOURCES = lib/action/helper.c lib/action/helper_job.c lib/action/helper_job.h \
	lib/action/helper_queue.c lib/action/helper_queue.h

alertsdir = $(pkgdatadir)/alerts
dist_alerts_SCRIPTS = scripts/alerts/alertmanager.sh scripts/alerts/chat.sh scripts/alerts/mail.sh \
	scripts/alerts/snapshot.sh scripts/alerts/syslog.sh
dist_alerts_DATA = scripts/alerts/common.sh

COLLECTD_CPPFLAGS = -I$(srcdir)/include -I$(srcdir)/lib -DHAVE_CONFIG_H \
	-isystem $(COLLECTD_INCLUDE) -isystem $(COLLECTD_INCLUDE)/..
if HAVE_COLLECTD
collectd_LTLIBRARIES = pmulua.la
pmulua_la_SOURCES = plugins/collectd/block.c plugins/collectd/notify.c plugins/collectd/parts.h \
	plugins/collectd/plugin.c plugins/collectd/report.c plugins/collectd/script.c \
	plugins/collectd/watches.c plugins/collectd/wording.c
pmulua_la_CPPFLAGS = $(COLLECTD_CPPFLAGS)
pmulua_la_LIBADD = libpmulua.la
# nodelete: a stuck script's thread may outlive collectd's dlclose.
pmulua_la_LDFLAGS = -module -avoid-version -Wl,-z,nodelete -export-symbols-regex '^module_register$$'

install-data-hook:
	rm -f $(DESTDIR)$(collectddir)/pmulua.la
uninstall-hook:
	rm -f $(DESTDIR)$(collectddir)/pmulua.so
endif

if HAVE_ITT
ittdir = $(pkglibexecdir)
itt_PROGRAMS = pmulua-itt.so
pmulua_itt_so_SOURCES = plugins/itt/collector.c
pmulua_itt_so_CPPFLAGS = $(AM_CPPFLAGS) -idirafter $(ITT_INCLUDE)
pmulua_itt_so_CFLAGS = $(AM_CFLAGS) -fPIC
# now: binding a function inside a region would count in it.
pmulua_itt_so_LDFLAGS = -Wc,-shared -Wl,-z,now -Wl,-z,nodelete
endif

include plugins/perf/perf.mk
include lib/base/shortage.mk

## Tests and benchmarks

include tests/tools/tools.mk

if HAVE_CMOCKA
include tests/unit/unit.mk
else
check-local:
	@echo 'the unit tests need cmocka; install libcmocka-dev, and run configure again' >&2; exit 1
endif

.PHONY: bench
bench: all tests/bin/workload$(EXEEXT) tests/bin/rings$(EXEEXT)
	$(PYTHON) -B $(srcdir)/bench/bench.py .

## Documents and examples

noinst_PROGRAMS = examples/bursty
examples_bursty_SOURCES = examples/bursty.c

# Laid out as in the source, so that their links hold.
dist_doc_DATA = README.md
pagesdir = $(docdir)/docs
dist_pages_DATA = docs/report.png $(wildcard $(srcdir)/docs/*.md)
examplesdir = $(docdir)/examples
dist_examples_DATA = $(wildcard $(srcdir)/examples/*.lua) examples/events.json examples/threshold.c
dist_examples_SCRIPTS = examples/on-alert.sh
confexamplesdir = $(examplesdir)/collectd
dist_confexamples_DATA = $(wildcard $(srcdir)/examples/collectd/*.conf)

CLEANFILES = $(BUILT_SOURCES) lib/event/tables.bin

include packaging/packaging.mk

## The tarball

EXTRA_DIST = autogen.sh setup.cfg .clang-format .clang-tidy .luacheckrc .luarc.json lib/pmulua.map \
	$(BPF_CODE) $(PAGE_DIST) $(wildcard $(addprefix $(srcdir)/,cli/*.h lib/*/*.h lib/*/*.py))
AM_DISTCHECK_CONFIGURE_FLAGS = --enable-werror

# Whole folders. EXTRA_DIST would also take what has been built in them.
DIST_FOLDERS = bench docs examples packaging scripts tests
DIST_EXCLUDED = __pycache__ .deps .libs .dirstamp '*.o' '*.l[ao]' '*~' tests/bin $(noinst_PROGRAMS) \
	packaging/man $(completion_DATA) $(systemdunit_DATA)
dist-hook:
	tar -C $(srcdir) -c --mode=u+w $(addprefix --exclude=,$(DIST_EXCLUDED)) $(DIST_FOLDERS) | \
	  tar -C $(distdir) -x --skip-old-files

include tests/fuzz/fuzz.mk

distclean-local:
	rm -rf libperf
