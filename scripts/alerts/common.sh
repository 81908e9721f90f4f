# SPDX-License-Identifier: GPL-2.0-only
# What the alert scripts share. Any local user chooses process names, so they are only ever data.
# shellcheck shell=sh

fail() {
    printf '%s: %s\n' "${0##*/}" "$1" >&2
    exit 1
}

need() {
    command -v "$1" >/dev/null || fail "there is no $1 in PATH; install it"
}

# Sets $url from an argument: the URL, or a file that holds it, which keeps a secret out of ps.
read_url() {
    url=$1
    case $url in
    *://*) ;;
    *) url=$(head -n 1 -- "$1" | tr -d '\r') ;;
    esac
    case $url in
    http://* | https://*) ;;
    *) fail "give an http or https URL, or a readable file that holds one" ;;
    esac
}

curl_option() {
    printf '%s = "%s"\n' "$1" "$(printf '%s' "$2" | LC_ALL=C sed 's/[\\"]/\\&/g')"
}

# post URL JSON. The tries fit into pmu.exec's default timeout.
post() {
    need curl
    answer=$({ curl_option url "$1" && curl_option data-raw "$2"; } |
        curl -q --config - --silent --globoff --proto '=http,https' \
            --header 'Content-Type: application/json' --write-out '%{stderr}%{http_code}' \
            --max-time 4 --retry 2 --retry-max-time 4 --retry-all-errors 2>&1 >/dev/null) ||
        fail "the post failed with curl's status $?"
    case $answer in
    2??) ;;
    *) fail "the server answered with HTTP status $answer" ;;
    esac
}

[ -n "${PMULUA_SUMMARY:-}" ] || fail "this is for pmu.exec to run, as the action of an alert"
