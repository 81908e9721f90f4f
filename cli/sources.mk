pmulua_SOURCES = \
	%D%/check.c \
	%D%/cli.h \
	%D%/list.c \
	%D%/list.h \
	%D%/list_entries.c \
	%D%/list_output.c \
	%D%/list_verdict.c \
	%D%/main.c \
	%D%/mark.c \
	%D%/options.c \
	%D%/run.c \
	%D%/stat.c \
	%D%/stat.h \
	%D%/stat_control.c \
	%D%/stat_events.c \
	%D%/stat_help.c \
	%D%/stat_options.c \
	%D%/stat_watch.c
