check_PROGRAMS = tests/bin/encode tests/bin/workload
tests_bin_workload_SOURCES = tests/tools/workload.c
tests_bin_encode_SOURCES = tests/tools/encode.c
tests_bin_encode_LDADD = libpmulua.la
check_PROGRAMS += tests/bin/scripted
tests_bin_scripted_SOURCES = tests/tools/scripted.c
tests_bin_scripted_LDADD = libpmulua.la
check_PROGRAMS += tests/bin/tape
tests_bin_tape_SOURCES = tests/tools/tape.c
tests_bin_tape_LDADD = libimport.la libpmulua.la
check_PROGRAMS += tests/bin/culprit
tests_bin_culprit_SOURCES = tests/tools/culprit.c
tests_bin_culprit_CFLAGS = $(AM_CFLAGS) -fno-omit-frame-pointer

# A sanitizer's own page faults and system calls would spoil the known answers.
KNOWN_ANSWERS = $(addprefix tests/bin/,workload$(EXEEXT) culprit$(EXEEXT)) \
	$(tests_bin_workload_OBJECTS) $(tests_bin_culprit_OBJECTS)
$(KNOWN_ANSWERS): override CFLAGS := $(filter-out -fsanitize=%,$(CFLAGS))
