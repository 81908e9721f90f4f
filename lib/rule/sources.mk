libpmulua_la_SOURCES += \
	%D%/absence.c \
	%D%/absence.h \
	%D%/alert.c \
	%D%/alert.h \
	%D%/budget.c \
	%D%/budget.h \
	%D%/expr.c \
	%D%/expr.h \
	%D%/expr_compile.c \
	%D%/expr_token.c \
	%D%/expr_token.h \
	%D%/latch.c \
	%D%/latch.h \
	%D%/cadence.c \
	%D%/cadence.h \
	%D%/metric.c \
	%D%/metric.h \
	%D%/rollup.c \
	%D%/rollup.h \
	%D%/roster.c \
	%D%/roster.h \
	%D%/window.c \
	%D%/window.h
