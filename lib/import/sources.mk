# Only the command reads text files, so the library and the plugin do without this.
noinst_LTLIBRARIES += libimport.la
libimport_la_SOURCES = \
	%D%/columns.c \
	%D%/feed.c \
	%D%/feed.h \
	%D%/fields.c \
	%D%/fields.h \
	%D%/import.c \
	%D%/import.h \
	%D%/lines.c \
	%D%/lines.h \
	%D%/number.c \
	%D%/number.h \
	%D%/own.c \
	%D%/parser.c \
	%D%/parser.h \
	%D%/perf.c \
	%D%/perf_csv.c \
	%D%/perf_text.c \
	%D%/player.c \
	%D%/rows.c \
	%D%/runs.c \
	%D%/settle.c \
	%D%/sheet.c \
	%D%/sheet.h \
	%D%/span.h \
	%D%/survey.c \
	%D%/survey.h
