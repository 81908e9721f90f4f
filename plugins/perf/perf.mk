## The dlfilter for perf script. Its folder keeps it apart from collectd's pmulua.so.

if HAVE_DLFILTER
dlfilterexecdir = $(libdir)/perf-core/dlfilters
dlfilterexec_LTLIBRARIES = %D%/pmulua.la
%C%_pmulua_la_SOURCES = %D%/data.c %D%/data.h %D%/dlfilter.c %D%/relay.c %D%/relay.h
%C%_pmulua_la_LIBADD = libpmulua.la
# Symbolic: perf's own globals must not stand in for a plugin's.
%C%_pmulua_la_LDFLAGS = -module -avoid-version -Wl,-Bsymbolic \
	-export-symbols-regex '^(start|stop|filter_event|filter_description|perf_dlfilter_fns)$$'

install-exec-hook:
	rm -f $(DESTDIR)$(dlfilterexecdir)/pmulua.la
uninstall-local:
	rm -f $(DESTDIR)$(dlfilterexecdir)/pmulua.so
endif
