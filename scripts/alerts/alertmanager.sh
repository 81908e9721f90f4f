#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# alertmanager.sh URL|FILE [LABEL=VALUE...]: fires or resolves an alert in Prometheus Alertmanager.
set -eu
# shellcheck source=scripts/alerts/common.sh
. "$(dirname "$(readlink -f "$0")")/common.sh"

[ $# -gt 0 ] || fail "give Alertmanager's URL, such as http://localhost:9093, or a file that holds it"
need jq
read_url "$1"
shift
for label; do
    expr "x$label" : 'x[A-Za-z_][A-Za-z0-9_]*=' >/dev/null || fail "write each label as NAME=VALUE"
done
# The labels must be the same on clearing, so the name of a process, which can change, is not one.
# A firing is sent only once, and with no end of its own Alertmanager would resolve it in minutes.
body=$(jq -c --arg host "$(uname -n)" '
    def texts: with_entries(select(.value != null) | .value |= tostring);
    (.time | floor) as $time
    | [{labels: ({alertname: .alert, instance: $host, watch, severity, pid, tid, cgroup, cpu,
                  name: (if .pid then null else .name end)}
                 + ($ARGS.positional | map(capture("(?<key>[^=]*)=(?<value>.*)")) | from_entries)
                 | texts),
        annotations: ({summary: env.PMULUA_SUMMARY, name, metric, value, limit, reason, message}
                      | texts),
        startsAt: ($time | todate),
        endsAt: ($time + (if .state == "firing" then 7 * 86400 else 0 end) | todate)}]' --args "$@")
url=${url%/}
post "${url%/api/v2/alerts}/api/v2/alerts" "$body"
