libpmulua_la_SOURCES += \
	%D%/absent.c \
	%D%/breakpoint.c \
	%D%/builtin.c \
	%D%/cpu_id.c \
	%D%/defined.c \
	%D%/elsewhere.c \
	%D%/event.c \
	%D%/event.h \
	%D%/fields.c \
	%D%/fields.h \
	%D%/format.c \
	%D%/format.h \
	%D%/generic.c \
	%D%/json_file.c \
	%D%/json_file.h \
	%D%/modifier.c \
	%D%/parser.h \
	%D%/pattern.c \
	%D%/pmu.c \
	%D%/proc.c \
	%D%/resolve.c \
	%D%/shelf.c \
	%D%/shelf.h \
	%D%/syntax.c \
	%D%/sysfs.c \
	%D%/sysfs.h \
	%D%/table.c \
	%D%/table.h \
	%D%/term.c \
	%D%/tracefs.c \
	%D%/tracepoint.c \
	%D%/unit.c \
	%D%/user_table.c \
	%D%/vendor.c \
	%D%/vendor.h

# The vendors' events and metrics, from the kernel source that configure unpacked.
%D%/tables.bin: %D%/compile_tables.py libperf/stamp
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	  $(PYTHON) -B $< $(KERNEL_TOOLS)/perf/pmu-events/arch $@.new && mv $@.new $@
%D%/builtin.lo: %D%/tables.bin
