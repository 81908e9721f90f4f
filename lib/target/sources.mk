libpmulua_la_SOURCES += \
	%D%/cgroups.c \
	%D%/cgroups.h \
	%D%/match.c \
	%D%/match.h \
	%D%/pidfile.c \
	%D%/pidfile.h \
	%D%/processes.c \
	%D%/processes.h \
	%D%/procfs.c \
	%D%/procfs.h \
	%D%/series.c \
	%D%/series.h \
	%D%/threads.c \
	%D%/threads.h
