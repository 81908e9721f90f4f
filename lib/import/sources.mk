pmulua_SOURCES += \
	%D%/import.c \
	%D%/import.h
