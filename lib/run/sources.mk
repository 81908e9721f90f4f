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
	%D%/check.h \
	%D%/check_json.c \
	%D%/check_machine.c \
	%D%/check_series.c \
	%D%/check_text.c \
	%D%/collect.c \
	%D%/collect.h \
	%D%/columns.c \
	%D%/control.c \
	%D%/control.h \
	%D%/counters.c \
	%D%/cues.c \
	%D%/declare.c \
	%D%/emit.c \
	%D%/feed.c \
	%D%/hosted.c \
	%D%/hosted.h \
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

libpmulua_la_SOURCES += lib/source/pace.c lib/source/pace.h lib/source/thread_totals.c
