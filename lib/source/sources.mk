libpmulua_la_SOURCES += \
	%D%/bins.c \
	%D%/bins.h \
	%D%/bpf.h \
	%D%/bpf_shared.h \
	%D%/cpu_ring.c \
	%D%/cpu_ring.h \
	%D%/cpu_totals.c \
	%D%/doorbell.c \
	%D%/doorbell.h \
	%D%/doze.c \
	%D%/doze.h \
	%D%/hotplug.c \
	%D%/hotplug.h \
	%D%/hybrid.c \
	%D%/hybrid.h \
	%D%/ledger.c \
	%D%/ledger.h \
	%D%/libperf.h \
	%D%/mute.c \
	%D%/mute.h \
	%D%/no_engine.c \
	%D%/pace.c \
	%D%/pace.h \
	%D%/packing.c \
	%D%/packing.h \
	%D%/peek.c \
	%D%/peek.h \
	%D%/plan.c \
	%D%/plan.h \
	%D%/plan_messages.c \
	%D%/probe.c \
	%D%/probe.h \
	%D%/reading_book.c \
	%D%/reading_book.h \
	%D%/reading_bytes.c \
	%D%/reading_bytes.h \
	%D%/reading_machine.c \
	%D%/reading_machine.h \
	%D%/reading_note.h \
	%D%/reading_source.c \
	%D%/reading_source.h \
	%D%/reading_tasks.c \
	%D%/reading_tasks.h \
	%D%/reading_thread.c \
	%D%/reading_thread.h \
	%D%/record.c \
	%D%/record.h \
	%D%/riders.c \
	%D%/riders.h \
	%D%/ring_budget.c \
	%D%/ring_budget.h \
	%D%/scaling.c \
	%D%/scaling.h \
	%D%/source.c \
	%D%/source.h \
	%D%/stagger.c \
	%D%/stagger.h \
	%D%/starvation.c \
	%D%/starvation.h \
	%D%/stride.c \
	%D%/subject.c \
	%D%/subject.h \
	%D%/switch_engine.c \
	%D%/tally.c \
	%D%/tally.h \
	%D%/tap.c \
	%D%/tap.h \
	%D%/task_engine.c \
	%D%/thread_totals.c \
	%D%/timeline.c \
	%D%/timeline.h \
	%D%/topdown.c \
	%D%/topdown.h

BPF_CODE = %D%/doze.bpf.c %D%/mute.bpf.c
BPF_CPPFLAGS = -target bpf -I$(srcdir)/lib $(BPF_INCLUDES)
if HAVE_BPF
libpmulua_la_SOURCES += %D%/bpf.c
BUILT_SOURCES += %D%/bpf_images.inc
else
libpmulua_la_SOURCES += %D%/bpf_absent.c
endif

# libbpf needs the types that -g makes.
%D%/bpf_images.inc: $(BPF_CODE) %D%/bpf_program.h %D%/bpf_shared.h
	$(AM_V_GEN)$(MKDIR_P) $(@D) && for file in $(filter %.c,$^); do \
	  $(CLANG) $(BPF_CPPFLAGS) -O2 -g -fdebug-compilation-dir=. -Wall $(filter -Werror,$(WARN_CFLAGS)) \
	    -c -o $@.o $$file && $(call as_c_array,$$(basename $$file .bpf.c),$@.o) || exit; \
	done >$@.new && rm $@.o && mv $@.new $@
