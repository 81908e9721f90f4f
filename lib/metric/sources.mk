libpmulua_la_SOURCES += \
	%D%/binding.c \
	%D%/binding.h \
	%D%/catalog.c \
	%D%/catalog.h \
	%D%/formula.c \
	%D%/formula.h \
	%D%/grouping.c \
	%D%/layout.c \
	%D%/platform.c \
	%D%/platform.h
