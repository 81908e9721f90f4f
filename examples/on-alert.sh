#!/bin/sh
# An alert script. The alert's fields are in PMULUA_* variables, and on stdin as JSON.
printf 'ALERT %s %s: pid %s has %s at %s, against a limit of %s\n' "$PMULUA_ALERT" "$PMULUA_STATE" \
    "${PMULUA_PID:-none}" "$PMULUA_METRIC" "${PMULUA_VALUE%.*}" "$PMULUA_LIMIT"
