libpmulua_la_SOURCES += \
	%D%/fields.c \
	%D%/fields.h \
	%D%/fields_tracefs.c \
	%D%/rings.c \
	%D%/rings.h \
	%D%/stream.c \
	%D%/stream.h
