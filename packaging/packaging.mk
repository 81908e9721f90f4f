## What an installation has for man, bash, systemd and editors.

if HAVE_LOWDOWN
MANUAL = $(addprefix %D%/man/,$(shell sed -n 's/^\([a-z][^ ]*\).*/\1/p' $(srcdir)/%D%/pages.txt))
man1_MANS = $(filter %.1,$(MANUAL))
man3_MANS = $(filter %.3,$(MANUAL))
man5_MANS = $(filter %.5,$(MANUAL))
man7_MANS = $(filter %.7,$(MANUAL))

$(MANUAL): %D%/manual.py %D%/pages.txt include/pmulua.h $(dist_pages_DATA) Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	  $(PYTHON) -B $(srcdir)/%D%/manual.py $(LOWDOWN) $(VERSION) '$(docdir)' $(@F) >$@.new && mv $@.new $@
endif

completiondir = $(datadir)/bash-completion/completions
completion_DATA = %D%/pmulua
%D%/pmulua: %D%/completion.sh
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cat $< >$@

# systemd looks in both under /usr and /usr/local.
systemdunitdir = $(prefix)/lib/systemd/system
systemdunit_DATA = %D%/pmulua.service
sysusersdir = $(prefix)/lib/sysusers.d
sysusers_DATA = %D%/pmulua.conf
%D%/pmulua.service: %D%/pmulua.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	  sed -e 's|[@]bindir@|$(bindir)|' -e 's|[@]sysconfdir@|$(sysconfdir)|' $< >$@

# The module's own annotations are its definitions for lua-language-server.
lualsdir = $(pkgdatadir)/luals
luals_DATA = scripts/pmulua.lua

CLEANFILES += $(MANUAL) $(completion_DATA) $(systemdunit_DATA)
