libpmulua_la_SOURCES += \
	%D%/rings.c \
	%D%/rings.h \
	%D%/stream.c \
	%D%/stream.h
