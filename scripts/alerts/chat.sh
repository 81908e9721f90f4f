#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# chat.sh URL|FILE: a message to a chat webhook that takes {"text": ...}, as Slack does.
set -eu
# shellcheck source=scripts/alerts/common.sh
. "$(dirname "$(readlink -f "$0")")/common.sh"

[ $# -eq 1 ] || fail "give the webhook's URL, or a file that holds it"
need jq
read_url "$1"
# Within backticks and with no angle brackets, a name can neither mention anyone nor be a link.
body=$(jq -c --arg host "$(uname -n)" '
    (env.PMULUA_SUMMARY | gsub("&"; "&amp;") | gsub("<"; "&lt;") | gsub(">"; "&gt;")
        | gsub("`"; "\u0027")) as $summary
    | {text: "\(if .state == "firing" then .severity else .state end) on \($host): `\($summary)`"}')
post "$url" "$body"
