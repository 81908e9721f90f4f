libpmulua_la_SOURCES += \
	%D%/absent.c \
	%D%/breakpoint.c \
	%D%/defined.c \
	%D%/event.c \
	%D%/event.h \
	%D%/format.c \
	%D%/format.h \
	%D%/generic.c \
	%D%/modifier.c \
	%D%/parser.h \
	%D%/pmu.c \
	%D%/proc.c \
	%D%/resolve.c \
	%D%/syntax.c \
	%D%/sysfs.c \
	%D%/sysfs.h \
	%D%/term.c \
	%D%/tracefs.c \
	%D%/tracepoint.c
