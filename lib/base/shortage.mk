## Each host is linked so that its failed calls are noted: see shortage.h.

NOTED_CALLS = malloc calloc realloc reallocarray strdup strndup open openat fopen setmntent opendir \
	fdopendir scandirat read pread readlink readdir fgets getline __getdelim syscall
NOTE_LDFLAGS = $(NOTED_CALLS:%=-Wl,--wrap=%)

libpmulua_la_SOURCES += %D%/shortage.c %D%/shortage.h %D%/shortage_calls.c
pmulua_LDFLAGS = $(NOTE_LDFLAGS)
lib_libpmulua_la_LDFLAGS += $(NOTE_LDFLAGS)
if HAVE_COLLECTD
pmulua_la_LDFLAGS += $(NOTE_LDFLAGS)
endif
if HAVE_DLFILTER
plugins_perf_pmulua_la_LDFLAGS += $(NOTE_LDFLAGS)
endif
