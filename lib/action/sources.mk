libpmulua_la_SOURCES += \
	%D%/action.c \
	%D%/action.h \
	%D%/exec.c \
	%D%/exec.h \
	%D%/program.c \
	%D%/protocol.h \
	%D%/signal.c \
	%D%/webhook.c
