check_PROGRAMS = tests/bin/encode tests/bin/workload
tests_bin_workload_SOURCES = tests/tools/workload.c tests/tools/resident.h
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
check_PROGRAMS += tests/bin/rings
tests_bin_rings_SOURCES = tests/tools/rings.c
tests_bin_rings_LDADD = libpmulua.la
tests_bin_rings_LDFLAGS = -Wl,--wrap=pl_probe_online_cpus \
	-Wl,--wrap=pl_group_open,--wrap=pl_group_close,--wrap=pl_group_enable,--wrap=pl_group_read \
	-Wl,--wrap=pl_group_fd,--wrap=pl_group_id,--wrap=pl_group_set_period,--wrap=pl_ring_map \
	-Wl,--wrap=pl_ring_attach,--wrap=pl_ring_begin,--wrap=pl_ring_next,--wrap=pl_ring_end

# A sanitizer's own page faults and system calls would spoil the known answers.
KNOWN_ANSWERS = $(addprefix tests/bin/,workload$(EXEEXT) culprit$(EXEEXT)) \
	$(tests_bin_workload_OBJECTS) $(tests_bin_culprit_OBJECTS)
$(KNOWN_ANSWERS): override CFLAGS := $(filter-out -fsanitize=%,$(CFLAGS))
check_PROGRAMS += tests/bin/fail_host tests/bin/fail.so
tests_bin_fail_host_SOURCES = tests/tools/fail_host.c
tests_bin_fail_host_LDADD = libpmulua.la
tests_bin_fail_host_LDFLAGS = $(NOTE_LDFLAGS)
tests_bin_fail_so_SOURCES = tests/tools/fail.c tests/tools/fail.h tests/tools/fail_calls.c
tests_bin_fail_so_CFLAGS = $(AM_CFLAGS) -fPIC -fvisibility=default
tests_bin_fail_so_LDFLAGS = -Wc,-shared -Wc,-static-libgcc
