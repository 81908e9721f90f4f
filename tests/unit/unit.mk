## One cmocka program for each file. `make check` builds them, and scripts/test runs them.

UNIT_LDADD = libpmulua.la $(CMOCKA_LIBS)

check_PROGRAMS += tests/bin/test_event
tests_bin_test_event_SOURCES = tests/unit/test_event.c
tests_bin_test_event_LDADD = $(UNIT_LDADD)
