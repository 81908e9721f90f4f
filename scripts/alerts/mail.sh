#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# mail.sh ADDRESS...: a mail, through the sendmail command of any mail server.
set -eu
# shellcheck source=scripts/alerts/common.sh
. "$(dirname "$(readlink -f "$0")")/common.sh"

[ $# -gt 0 ] || fail "give one or more addresses"
PATH=$PATH:/usr/sbin:/usr/lib
need sendmail

# A line break would begin another header, and "=?" an encoded word.
header() {
    printf '%s: %s\n' "$1" "$(printf '%.900s' "$2" | LC_ALL=C tr -c ' -~' _ | sed 's/=?/=_/g')"
}

{
    header To "$(IFS=, && printf '%s' "$*")"
    header Subject "[$PMULUA_STATE] $PMULUA_ALERT in $PMULUA_WATCH on $(uname -n)"
    header Auto-Submitted auto-generated
    header MIME-Version 1.0
    header Content-Type 'text/plain; charset=utf-8'
    header Content-Transfer-Encoding 8bit
    printf '\n%s\n\n' "$PMULUA_SUMMARY"
    cat
} | sendmail -i -- "$@"
