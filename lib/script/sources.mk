libpmulua_la_SOURCES += \
	%D%/api.c \
	%D%/callback.c \
	%D%/convert.c \
	%D%/row.c \
	%D%/script.c \
	%D%/script.h
