## One cmocka program for each file. `make check` runs them, and `make check RUN_TESTS=` only builds them.
## Pattern rules, because automake would want each program spelled out three times.

UNIT_SOURCE_FILES = $(wildcard $(srcdir)/tests/unit/test_*.c)
UNIT_HEADER_FILES = $(wildcard $(addprefix $(srcdir)/,include/*.h lib/*/*.h tests/unit/*.h))
UNIT_TESTS = $(UNIT_SOURCE_FILES:$(srcdir)/tests/unit/%.c=tests/bin/%)

check_DATA = $(UNIT_TESTS)
MOSTLYCLEANFILES = $(UNIT_TESTS) $(UNIT_TESTS:=.o)
.PRECIOUS: tests/bin/test_%.o

# Tables of readings give only count, enabled and running.
tests/bin/test_%.o: $(srcdir)/tests/unit/test_%.c $(UNIT_HEADER_FILES)
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(COMPILE) $(CMOCKA_CFLAGS) -Wno-missing-field-initializers \
	  -c -o $@ $<

tests/bin/test_top.o: $(wildcard $(srcdir)/cli/top*.h)
tests/bin/test_top: cli/top_list.o cli/top_model.o cli/top_text.o

tests/bin/test_%: tests/bin/test_%.o libpmulua.la
	$(AM_V_CCLD)$(LINK) $^ $(CMOCKA_LIBS) $(LIBS)

RUN_TESTS = $(UNIT_TESTS)
check-local: $(UNIT_TESTS)
	@status=0; for test in $(RUN_TESTS); do \
	  if output=$$($$test 2>&1); then echo "PASS: $$test"; \
	  else printf '%s\nFAIL: %s\n' "$$output" $$test; status=1; fi; \
	done; exit $$status
