libpmulua_la_SOURCES += \
	%D%/db.c \
	%D%/db.h \
	%D%/hit.h \
	%D%/layout.c \
	%D%/layout.h \
	%D%/raw.c \
	%D%/raw.h \
	%D%/reader.c \
	%D%/reader.h \
	%D%/reader_hit.c \
	%D%/reader_watch.c \
	%D%/store.c \
	%D%/store.h \
	%D%/store_hit.c \
	%D%/store_hit.h \
	%D%/store_watch.c \
	%D%/tape.c \
	%D%/tape.h \
	%D%/track.c \
	%D%/track.h
