libpmulua_la_SOURCES += \
	%D%/binding.c \
	%D%/binding.h \
	%D%/catalog.c \
	%D%/catalog.h \
	%D%/facts.c \
	%D%/facts.h \
	%D%/formula.c \
	%D%/formula.h \
	%D%/grouping.c \
	%D%/layout.c
