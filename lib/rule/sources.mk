libpmulua_la_SOURCES += \
	%D%/alert.c \
	%D%/alert.h \
	%D%/metric.c \
	%D%/metric.h \
	%D%/rollup.c \
	%D%/rollup.h \
	%D%/roster.c \
	%D%/roster.h \
	%D%/window.c \
	%D%/window.h
