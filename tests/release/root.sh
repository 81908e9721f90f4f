# shellcheck shell=bash
# A fresh root of this machine's release of Debian. Source it after scripts/setup.sh.

root=${source:?}/build/release/root
# What debootstrap made, and apt's downloads. Later runs use them again.
ROOT_CACHE=$source/build/release/cache

# The lines of sources.list for Debian's own archives, as this machine has them.
debian_sources() {
    # shellcheck disable=SC2016 # apt expands these
    apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Origin: Debian' \
        'Created-By: Packages' 'Component: main' | sort -u
}

bootstrap() {
    local new=$ROOT_CACHE/new release mirror http_proxy=${http_proxy-} https_proxy=${https_proxy-}
    release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    [ -n "$(debian_sources)" ] || quietly apt-get update
    mirror=$(debian_sources | awk -v release="$release" '$3 == release { print $2; exit }')
    [ -n "$mirror" ] || die "apt has no source for Debian's \"$release\"; run this on Debian"
    eval "$(apt-config shell http_proxy Acquire::http::Proxy https_proxy Acquire::https::Proxy)"
    say "making a root of $release"
    rm -rf "$new"
    mkdir -p "$ROOT_CACHE/archives/partial"
    quietly env http_proxy="$http_proxy" https_proxy="$https_proxy" unshare --mount \
        debootstrap --variant=minbase --cache-dir="$ROOT_CACHE/archives" "$release" "$new" "$mirror"
    mv "$new" "$ROOT_CACHE/base"
}

fresh_root() {
    [ -d "$ROOT_CACHE/base" ] || bootstrap
    rm -rf "$root"
    cp -a "$ROOT_CACHE/base" "$root"
    mkdir "$root/src"
    cp /etc/hosts /etc/resolv.conf "$root/etc"
    debian_sources >"$root/etc/apt/sources.list"
    apt-config dump | sed -n '/^Acquire::https\?::Proxy/Ip' >"$root/etc/apt/apt.conf.d/proxy"
    echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/unsafe-io"
    # No package may start its daemon.
    printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
    chmod +x "$root/usr/sbin/policy-rc.d"
    quietly in_root / apt-get update
}

# in_root FOLDER COMMAND...: its mounts end with it. Pids stay the machine's, as counters report them.
# It pivots, because a chroot may make no user namespace, and tests make some.
in_root() {
    local name kept=()
    for name in http_proxy https_proxy no_proxy CFLAGS DEB_BUILD_OPTIONS PMULUA_PATIENCE; do
        [ -z "${!name-}" ] || kept+=("$name=${!name}")
    done
    # shellcheck disable=SC2016 # the inner shell expands these
    env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive \
        "${kept[@]}" unshare --mount --propagation private sh -ec '
            mount --bind "$1" "$1"
            cd "$1"
            for folder in proc sys dev; do mount --rbind "/$folder" "$folder"; done
            mount --bind "$2" var/cache/apt/archives
            pivot_root . mnt
            umount --lazy /mnt
            cd "$3"
            shift 3
            exec "$@"' - "$root" "$ROOT_CACHE/archives" "$@"
}

install_in_root() {
    quietly in_root / apt-get install -y --no-install-recommends "$@"
}
