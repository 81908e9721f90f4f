#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# snapshot.sh FOLDER [MOST]: saves what /proc shows of the process, in a new folder within FOLDER.
set -eu
# shellcheck source=scripts/alerts/common.sh
. "$(dirname "$(readlink -f "$0")")/common.sh"

[ $# -gt 0 ] || fail "give a folder for the snapshots"
most=${2:-1000}
case $most in *[!0-9]*) fail "the most snapshots to keep must be a number" ;; esac
[ "${PMULUA_REASON:-}" != exited ] || exit 0
case ${PMULUA_PID:-} in
'' | *[!0-9]*) fail 'the alert has no pid; give the watch per = "process"' ;;
esac

umask 077
mkdir -p -- "$1"
folder=$(CDPATH='' cd -- "$1" && pwd)
set -- "$folder"/*/alert.json
[ ! -e "$1" ] || [ $# -lt "$most" ] || fail "$folder holds $most snapshots; remove some"
# From within its directory, the files stay this process's even if its pid is used again.
cd "/proc/$PMULUA_PID" 2>/dev/null || fail "the process has exited"
out=$(mktemp -d "$folder/$(date -u +%Y%m%dT%H%M%SZ)-$PMULUA_PID.XXXXXX")
cat >"$out/alert.json"

# Not environ, which holds secrets. Some of the rest need privilege: errors says which.
exec 2>"$out/errors"
for file in status stat cmdline cgroup limits io sched wchan stack smaps_rollup maps; do
    cat "$file" >"$out/$file" || rm -f "$out/$file"
done
ls -lq cwd exe fd/ >"$out/files" || true
grep -a '' task/*/stat task/*/wchan task/*/stack >"$out/threads" || true
