check_PROGRAMS = tests/bin/encode tests/bin/workload
tests_bin_workload_SOURCES = tests/tools/workload.c
tests_bin_encode_SOURCES = tests/tools/encode.c
tests_bin_encode_LDADD = libpmulua.la
check_PROGRAMS += tests/bin/scripted
tests_bin_scripted_SOURCES = tests/tools/scripted.c
tests_bin_scripted_LDADD = libpmulua.la
