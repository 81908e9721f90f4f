## libFuzzer targets. `make fuzzers` builds them, and `make fuzz` runs each for FUZZ_SECONDS.
## They need clang and objects of their own, so they share nothing with the rest of the build.

FUZZ_SECONDS = 600
FUZZ_NAMES = $(patsubst $(srcdir)/tests/fuzz/fuzz_%.c,%,$(wildcard $(srcdir)/tests/fuzz/fuzz_*.c))
FUZZERS = $(FUZZ_NAMES:%=fuzz/%)
FUZZ_CODE = $(filter-out lib/record/store%,$(filter \
	lib/base/% lib/event/% lib/import/% lib/record/% lib/rule/expr% lib/rule/metric.c \
	$(addprefix lib/source/,bins.c peek.c record.c scaling.c timeline.c) \
	lib/run/control.c cli/selection_time.c, \
	$(libpmulua_la_SOURCES) $(libimport_la_SOURCES) $(pmulua_SOURCES)))
FUZZ_OBJS = $(patsubst %.c,fuzz/%.o,$(filter %.c,$(FUZZ_CODE)))
FUZZ_CC = $(or $(CLANG),clang)
FUZZ_FLAGS = -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
EXTRA_DIST += tests/fuzz

.PHONY: fuzzers fuzz clean-fuzz
fuzzers: $(FUZZERS)
fuzz: $(FUZZ_NAMES:%=run-fuzz-%)

# What a run learns stays in fuzz/corpus for the next.
run-fuzz-%: fuzz/%
	$(MKDIR_P) fuzz/corpus/$* && $< -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$<- \
	  $(addprefix -dict=,$(wildcard $(srcdir)/tests/fuzz/$*.dict)) \
	  fuzz/corpus/$* $(srcdir)/tests/fuzz/seeds/$*

# The clock stands still, so that an input does the same each time.
fuzz/%.o: $(srcdir)/%.c
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(FUZZ_CC) -std=gnu11 $(AM_CPPFLAGS) $(FUZZ_FLAGS) \
	  -Dclock_gettime=fuzz_clock_gettime $(FUZZ_OWN_FLAGS) -MMD -MP -c -o $@ $<
fuzz/lib/event/builtin.o: lib/event/tables.bin
fuzz/tests/fuzz/fuzz_recordings.o: FUZZ_OWN_FLAGS = -DFIXTURES='"$(abs_srcdir)/tests/fixtures"'
# These go through thousands of names, and tracing each comparison took most of the time.
$(addprefix fuzz/lib/,base/suggest.o event/elsewhere.o event/table.o): \
	FUZZ_OWN_FLAGS = -fno-sanitize-coverage=trace-cmp
-include $(wildcard fuzz/*/*.d fuzz/*/*/*.d)

fuzz/code.a: $(FUZZ_OBJS)
	$(AM_V_AR)rm -f $@ && $(AR) cr $@ $^

$(FUZZERS): fuzz/%: fuzz/tests/fuzz/fuzz_%.o fuzz/tests/fuzz/harness.o fuzz/code.a
	$(AM_V_CCLD)$(FUZZ_CC) $(FUZZ_FLAGS) -o $@ $^ $(JANSSON_LIBS) $(SQLITE_LIBS) -lm

clean-local: clean-fuzz
clean-fuzz:
	rm -rf fuzz
