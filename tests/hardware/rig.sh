# shellcheck shell=bash
# Makes the emulated Arm guests: Debian's kernels, and an initramfs that holds pmulua and perf.
# Source it after scripts/setup.sh.

RIG_PACKAGES=(qemu-system-arm cpio)
[ "$(uname -m)" = aarch64 ] || RIG_PACKAGES+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross)
GUEST_KERNELS=(6.1 6.12)
GUEST_PACKAGES=(busybox-static linux-perf libc6-dev liblua5.4-dev libjansson-dev libsqlite3-dev
    libncurses-dev libtraceevent-dev libdw-dev uthash-dev libbpf-dev)

# Each release and list of packages has a folder of its own, so checkouts can share the cache.
RIG_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/pmulua/guest-$(
    { cat /etc/os-release && echo "${GUEST_KERNELS[*]} ${GUEST_PACKAGES[*]}"; } 2>&1 | cksum | cut -d' ' -f1)

is_debian() {
    grep -qx 'ID=debian' /etc/os-release 2>/dev/null
}

# Prints why this machine cannot run the guests, if it cannot.
rig_obstacle() {
    local tool
    if ! is_debian; then
        echo "the emulated guests are made of Debian's packages, and this is not Debian"
        return
    fi
    for tool in qemu-system-aarch64 aarch64-linux-gnu-gcc cpio; do
        command -v "$tool" >/dev/null && continue
        echo "the emulated guests need $tool; as root, install ${RIG_PACKAGES[*]}"
        return
    done
}

# apt-get or apt-cache for arm64, with a state of its own so that the host's is left alone.
guest_apt() {
    local state=$RIG_CACHE/apt
    "$1" -oAPT::Architecture=arm64 -oAPT::Architectures=arm64 -oDir::State="$state" \
        -oDir::State::status="$state/status" -oDir::Cache="$state" -oDir::Log="$state" \
        -oAPT::Sandbox::User="$(id -un)" -oAcquire::Retries=3 -oAcquire::Languages=none "${@:2}"
}

# fetch_kernel VERSION FOLDER. A release of Debian that lacks that version leaves no file.
fetch_kernel() {
    local package
    package=$(guest_apt apt-cache pkgnames "linux-image-$1." | sed -n '/[0-9]-cloud-arm64$/p' |
        sort -V | tail -n 1)
    [ -n "$package" ] || return 0
    (cd "$RIG_CACHE/apt" && quietly guest_apt apt-get download "$package")
    dpkg --fsys-tarfile "$RIG_CACHE/apt/${package}_"*.deb |
        tar -xO --wildcards './boot/vmlinuz-*' >"$2/vmlinuz-$1"
}

fetch_sysroot() {
    local file link
    quietly guest_apt apt-get install -y --download-only --no-install-recommends "${GUEST_PACKAGES[@]}"
    for file in "$RIG_CACHE"/apt/archives/*.deb; do
        dpkg -x "$file" "$1"
    done
    # An absolute link would lead into the host.
    find "$1" -type l -lname '/*' | while read -r link; do
        ln -sfnr "$1$(readlink "$link")" "$link"
    done
}

# Fills $RIG_CACHE/ready, which appears whole or not at all. An attempt that was cut short leaves
# nothing that the next one trusts: that starts from a fresh index.
rig_fetch() (
    local new=$RIG_CACHE/new version
    mkdir -p "$RIG_CACHE"
    exec 9>"$RIG_CACHE/lock"
    flock 9
    [ ! -d "$RIG_CACHE/ready" ] || return 0
    say "downloading the emulated guests' packages into $RIG_CACHE"
    rm -rf "$new" "$RIG_CACHE/apt"
    mkdir -p "$new" "$RIG_CACHE"/apt/{lists,archives}/partial
    touch "$RIG_CACHE/apt/status"
    # One of the host's other sources may have nothing for arm64. What is missing shows below.
    guest_apt apt-get update -qq >/dev/null || true
    fetch_sysroot "$new/sysroot"
    for version in "${GUEST_KERNELS[@]}"; do
        fetch_kernel "$version" "$new"
    done
    mv "$new" "$RIG_CACHE/ready"
    rm -rf "$RIG_CACHE/apt"
)

# copy_libraries ROOT PROGRAM...: what they load, and what that loads in turn.
copy_libraries() {
    local root=$1 name found
    for name in $(readelf -d "${@:2}" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'); do
        [ ! -e "$root/lib/$name" ] || continue
        found=$(find "$RIG_CACHE/ready/sysroot" -name "$name" -print -quit)
        [ -n "$found" ] || die "no package of the guest has $name; add it to GUEST_PACKAGES"
        cp -L "$found" "$root/lib"
        copy_libraries "$root" "$found"
    done
}

# make_initramfs SOURCE FOLDER
make_initramfs() {
    local source=$1 tree=$2/tree root=$2/root sysroot=$RIG_CACHE/ready/sysroot
    rm -rf "$root"
    mkdir -p "$root"/{bin,dev,etc,lib,proc,sys,tmp}
    quietly make -C "$tree" install-binPROGRAMS install-pkglibexecPROGRAMS DESTDIR="$root"
    cp "$tree/tests/bin/workload" "$tree/examples/bursty" "$sysroot/usr/bin/perf" "$root/usr/bin"
    aarch64-linux-gnu-gcc --sysroot="$sysroot" -O2 -Wall -Wextra -Werror -pthread -Wl,-z,now \
        -I"$source/include" -o "$root/usr/bin/marked" "$source/tests/tools/marked.c"
    cp "$(find "$sysroot" -type f -path '*/bin/busybox')" "$root/bin"
    # The C library loads this one by itself when a thread exits.
    cp "$(find "$sysroot" -type f -name libgcc_s.so.1)" "$root/lib"
    copy_libraries "$root" "$root"/usr/bin/*
    cp -r "$source/examples" "$root"
    cp "$source/tests/hardware/init" "$root"
    printf '%s\n' root:x:0:0::/:/bin/sh nobody:x:65534:65534::/:/bin/sh >"$root/etc/passwd"
    printf '%s\n' root:x:0: nogroup:x:65534: >"$root/etc/group"
    chmod -R a+rX "$root"
    (cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$2/initrd.new"
    mv "$2/initrd.new" "$2/initrd"
}

# copy_linux FROM FOLDER: the host's parts of the kernel's source, without what was built among
# them. That saves unpacking the tarball again.
copy_linux() {
    ! cmp -s "$1/stamp" "$2/linux/stamp" || return 0
    rm -rf "$2/linux" "$2/tree"
    mkdir "$2/linux"
    tar -C "$1" -c --exclude='*.o' --exclude='*.lo' --exclude=.libs --exclude=.deps \
        --exclude=.dirstamp tools | tar -C "$2/linux" -x
    cp "$1/stamp" "$2/linux"
}

# rig_build SOURCE TREE: fills TREE/guest, or writes there why not. TREE is the host's build.
rig_build() {
    local source=$1 guest=$2/guest sysroot=$RIG_CACHE/ready/sysroot
    mkdir -p "$guest"
    rm -f "$guest"/{initrd,vmlinuz-*}
    rig_obstacle >"$guest/obstacle"
    [ ! -s "$guest/obstacle" ] || return 0
    rig_fetch
    copy_linux "$2/libperf" "$guest"
    grep -qsF "$sysroot" "$guest/tree/Makefile" || rm -rf "$guest/tree"
    build "$source" "$guest/tree" --host=aarch64-linux-gnu --prefix=/usr --enable-werror \
        --without-collectd --with-linux-source=../linux CFLAGS=-O2 \
        CC="aarch64-linux-gnu-gcc --sysroot=$sysroot" PKG_CONFIG=pkg-config PKG_CONFIG_PATH= \
        PKG_CONFIG_SYSROOT_DIR="$sysroot" \
        PKG_CONFIG_LIBDIR="$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig"
    quietly make -C "$guest/tree" tests/bin/workload
    make_initramfs "$source" "$guest"
    find "$RIG_CACHE/ready" -maxdepth 1 -name 'vmlinuz-*' -exec ln -st "$guest" {} +
}
