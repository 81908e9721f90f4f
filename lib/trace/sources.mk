libpmulua_la_SOURCES += \
	%D%/bundle.c \
	%D%/bundle.h \
	%D%/fields.c \
	%D%/fields.h \
	%D%/fields_filter.c \
	%D%/fields_filter.h \
	%D%/fields_tracefs.c \
	%D%/intake.c \
	%D%/intake.h \
	%D%/region_calls.c \
	%D%/region_calls.h \
	%D%/region_elf.c \
	%D%/region_elf.h \
	%D%/region_probes.c \
	%D%/region_probes.h \
	%D%/region_source.c \
	%D%/region_source.h \
	%D%/rings.c \
	%D%/rings.h \
	%D%/rings_order.c \
	%D%/stream.c \
	%D%/stream.h
