#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# syslog.sh [LOGGER-OPTION...]: one line to syslog, with the tag pmulua.
set -eu
# shellcheck source=scripts/alerts/common.sh
. "$(dirname "$(readlink -f "$0")")/common.sh"

need logger
case $PMULUA_STATE-$PMULUA_SEVERITY in
cleared-*) level=notice ;;
*-failure) level=err ;;
*) level=warning ;;
esac
exec logger -t pmulua -p "daemon.$level" "$@" -- "$PMULUA_SUMMARY"
