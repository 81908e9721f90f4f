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
	%D%/run.c
