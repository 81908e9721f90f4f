libpmulua_la_SOURCES += \
	%D%/alerts.c \
	%D%/api_alert.c \
	%D%/api_declare.c \
	%D%/api_keys.c \
	%D%/api_keys.h \
	%D%/api_row.c \
	%D%/census.c \
	%D%/census.h \
	%D%/check.c \
	%D%/collect.c \
	%D%/collect.h \
	%D%/columns.c \
	%D%/control.c \
	%D%/control.h \
	%D%/cues.c \
	%D%/declare.c \
	%D%/feed.c \
	%D%/launch.c \
	%D%/launch.h \
	%D%/queue.c \
	%D%/queue.h \
	%D%/respond.c \
	%D%/rules.c \
	%D%/sampler.c \
	%D%/session.c \
	%D%/session.h \
	%D%/start.c
