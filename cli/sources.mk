pmulua_SOURCES = \
	%D%/check.c \
	%D%/cli.h \
	%D%/list.c \
	%D%/main.c \
	%D%/mark.c \
	%D%/options.c \
	%D%/run.c
