libpmulua_la_SOURCES += \
	%D%/csv.c \
	%D%/format.c \
	%D%/format.h \
	%D%/jsonl.c \
	%D%/sink.c \
	%D%/sink.h \
	%D%/table.c
