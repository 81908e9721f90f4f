libpmulua_la_SOURCES += \
	%D%/exec.c \
	%D%/exec.h \
	%D%/protocol.h
