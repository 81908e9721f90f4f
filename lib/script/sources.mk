libpmulua_la_SOURCES += \
	%D%/api.c \
	%D%/callback.c \
	%D%/convert.c \
	%D%/deadline.c \
	%D%/deadline.h \
	%D%/event.c \
	%D%/event.h \
	%D%/event_globals.c \
	%D%/row.c \
	%D%/script.c \
	%D%/script.h \
	%D%/values.c \
	%D%/values.h
