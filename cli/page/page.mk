# The scripts share one scope, and are joined in this order.
PAGE_FILES = \
	%D%/page.html \
	%D%/page.css \
	%D%/dom.js \
	%D%/format.js \
	%D%/values.js \
	%D%/decode.js \
	%D%/range.js \
	%D%/filter.js \
	%D%/selection.js \
	%D%/plots.js \
	%D%/moments.js \
	%D%/paint.js \
	%D%/chart.js \
	%D%/csv.js \
	%D%/table.js \
	%D%/watch.js \
	%D%/shares.js \
	%D%/flame.js \
	%D%/hot.js \
	%D%/controls.js \
	%D%/main.js

BUILT_SOURCES += %D%/frame.inc
%D%/frame.inc: %D%/embed.py $(PAGE_FILES) $(DYGRAPHS) Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(PYTHON) -B $(srcdir)/%D%/embed.py '$(DYGRAPHS)' \
	  '$(DYGRAPHS_LICENCE)' $(addprefix $(srcdir)/,$(PAGE_FILES)) >$@.new && mv $@.new $@
cli/report_page.$(OBJEXT): %D%/frame.inc

PAGE_DIST = $(PAGE_FILES) %D%/embed.py %D%/tsconfig.json %D%/types.d.ts
