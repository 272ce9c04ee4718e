#!/usr/bin/env bash
# Cross-builds ringside, and runs arm64_guest.sh under the arm64 kernels of Debian 12 and 11, to which QEMU gives a PMU.
# With --unit-tests, the guest runs those too, which takes three minutes more.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/../.."
# shellcheck source=tests/vm/host.sh
. tests/vm/host.sh

work=$PWD/build/vm/arm64
sysroot=$work/sysroot
triplet=aarch64-linux-gnu
packages=(libc6-dev libbpf-dev libpfm4-dev libelf-dev libdw-dev libiberty-dev libzydis-dev libzycore-dev
    libzstd-dev libxxhash-dev libglib2.0-dev libinih-dev libjson-c-dev liblzma-dev
    libprotobuf-c-dev zlib1g-dev libcriterion-dev linux-image-cloud-arm64 busybox bash jq)
targets=(cli/ringside daemon/ringsided tests/unit/unit-tests tests/workloads/{split,switcher,locks,p_atomic,counter_hog})

# Packages are only unpacked, so none of their code runs on the host.
make_sysroot() {
    [[ -f $sysroot.packages && $(<"$sysroot.packages") == "${packages[*]}" ]] && return
    rm -rf "$sysroot" "$sysroot.packages" "$work/build"
    debian_sources | mmdebstrap --variant=extract --architectures=arm64 --skip=check/qemu --include="${packages[*]}" \
        bookworm "$sysroot" -
    echo "${packages[*]}" >"$sysroot.packages"
}

# The linker would follow an absolute link out of the sysroot.
confine_links() {
    local link
    find "$sysroot/usr/lib/$triplet" -maxdepth 1 -lname '/*' | while read -r link; do
        ln -sfr "$sysroot$(readlink "$link")" "$link"
    done
}

cross_build() {
    cat >"$work/cross.ini" <<END
[binaries]
c = ['$triplet-gcc', '--sysroot=$sysroot']
cpp = ['$triplet-g++', '--sysroot=$sysroot']
ar = '$triplet-ar'
strip = '$triplet-strip'
pkgconfig = 'pkg-config'

[properties]
sys_root = '$sysroot'
pkg_config_libdir = ['$sysroot/usr/lib/$triplet/pkgconfig', '$sysroot/usr/share/pkgconfig']

[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'armv8-a'
endian = 'little'
END
    [[ -f $work/build/build.ninja ]] || meson setup --cross-file "$work/cross.ini" -Dwerror=true "$work/build"
    ninja -j "$(nproc)" -C "$work/build" "${targets[@]}"
}

# compile_shapes NAME FLAG...
compile_shapes() {
    "$triplet-gcc" --sysroot="$sysroot" -D_GNU_SOURCE -O2 -g -fno-builtin "${@:2}" -o "$work/root/usr/bin/$1" \
        tests/programs/shapes.c
}

make_initramfs() {
    local root=$work/root
    rm -rf "$root"
    mkdir -p "$root"/{bin,dev,proc,sys,tmp,usr/bin,lib/$triplet,tests}
    cp -P "$sysroot"/lib/ld-linux-aarch64.so.1 "$root/lib"
    cp -P "$sysroot"/{,usr/}lib/"$triplet"/*.so.* "$sysroot/usr/lib/$triplet"/*[0-9].so "$root/lib/$triplet"
    cp "$sysroot"/bin/{bash,busybox} "$root/bin"
    cp "$sysroot"/usr/bin/jq "${targets[@]/#/$work/build/}" "$root/usr/bin"
    compile_shapes shapes-unframed -fomit-frame-pointer
    compile_shapes shapes-framed -fno-omit-frame-pointer
    compile_shapes shapes-signed -mbranch-protection=pac-ret+leaf
    compile_shapes shapes-untabled -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables
    cp tests/vm/*.sh "$root/tests"
    (cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/initramfs"
}

# boot KERNEL LOG [ARGUMENT...]
# With -icount, the guest's time goes by its instructions, whatever else the host is doing; without, the PMU loses
# writes to its counters. The implementation-defined algorithm for pointer authentication is far quicker to emulate.
boot() {
    timeout 900 qemu-system-aarch64 -M virt -cpu max,sve=off,pauth-impdef=on -icount shift=2,sleep=off -smp 2 \
        -m 2G -nic none -display none -monitor none -serial stdio -no-reboot \
        -kernel "$1" -initrd "$work/initramfs" \
        -append "quiet panic=-1 rdinit=/bin/bash -- /tests/arm64_guest.sh ${*:3}" </dev/null >"$2" ||
        echo "QEMU failed or ran out of time" >&2
    judge "$2"
}

mkdir -p "$work"
make_sysroot
confine_links
cross_build
make_initramfs
kernel_of bullseye arm64 linux-image-cloud-arm64 "$work/oldest"
status=0
boot "$sysroot"/boot/vmlinuz-* "$work/console.log" "$@" || status=1
boot "$work/oldest/vmlinuz" "$work/oldest.log" --oldest || status=1
exit $status
