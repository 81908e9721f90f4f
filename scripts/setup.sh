# shellcheck shell=bash
# What scripts/demo and scripts/test share: Debian packages, and a build tree. Source it.

BUILD_PACKAGES=(gcc libc6-dev make autoconf automake libtool pkg-config xz-utils liblua5.4-dev libdw-dev
    uthash-dev libjansson-dev libsqlite3-dev libncurses-dev libjs-dygraphs python3
    libtraceevent-dev linux-perf clang libbpf-dev lowdown)

say() {
    printf '==> %s\n' "$*" >&2
}

die() {
    printf '%s: %s\n' "$0" "$*" >&2
    exit 1
}

can_be_root() {
    [ "$(id -u)" = 0 ] || { command -v sudo >/dev/null && sudo -v; }
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    else
        sudo "$@"
    fi
}

# Installs what is missing of the build's packages and those named, and a kernel source package.
install_packages() {
    local missing=() package kernel=
    set -- "${BUILD_PACKAGES[@]}" "$@"
    if ! command -v dpkg-query >/dev/null; then
        say "this is not Debian, so the equivalents of these must be installed already: $*"
        return
    fi
    for package in "$@"; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
            missing+=("$package")
    done
    compgen -G '/usr/src/linux-source-6.*' >/dev/null || kernel=linux-source-6.12
    [ ${#missing[@]} -gt 0 ] || [ -n "$kernel" ] || return 0

    say "installing ${missing[*]} $kernel"
    as_root apt-get update -qq ||
        die "cannot install them; run this as root, or as a user who may use sudo"
    if [ -n "$kernel" ]; then
        apt-cache show "$kernel" >/dev/null 2>&1 || kernel=linux-source
        missing+=("$kernel")
    fi
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        "${missing[@]}" >/dev/null
    # Debian starts what it installs. The tests start their own, and nobody asked for these.
    for package in collectd-core:collectd graphite-carbon:carbon-cache; do
        if [ -d /run/systemd/system ] && [[ " ${missing[*]} " == *" ${package%:*} "* ]]; then
            as_root systemctl disable --now --quiet "${package#*:}" || true
        fi
    done
}

# Runs a command, and shows what it printed only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    printf '%s\n' "$output" >&2
    die "failed: $*"
}

# build SOURCE TREE [CONFIGURE-OPTION...]
build() {
    local source=$1 tree=$2
    shift 2
    say "building in $tree"
    [ -x "$source/configure" ] || quietly "$source/autogen.sh"
    # Autotools cannot build beside a source tree that has been configured itself.
    if [ -f "$source/config.status" ]; then
        say "cleaning the build in $source first"
        quietly make -C "$source" distclean
    fi
    mkdir -p "$tree"
    # A relative path to the source keeps spaces in the checkout's path away from make.
    [ -f "$tree/Makefile" ] ||
        (cd "$tree" && quietly "$(realpath --relative-to=. "$source")/configure" "$@")
    quietly make -C "$tree" -j"$(nproc)"
}
