#!/usr/bin/env bash
# Runs kernels_guest.sh, with the portable archive, under amd64 kernels that differ from the usual one.
# Usage: tests/vm/kernels.sh ARCHIVE [GUEST...]
set -euo pipefail
archive=$(realpath "$1")
cd "$(dirname "$(readlink -f "$0")")/../.."
# shellcheck source=tests/vm/host.sh
. tests/vm/host.sh
work=$PWD/build/vm/kernels

# By name: the release, the kernel's package, and more for its command line.
declare -A guests=(
    [oldest]='bullseye linux-image-cloud-amd64 nosmp'
    [newest]='trixie linux-image-cloud-amd64'
    [realtime]='trixie linux-image-rt-amd64'
    [tickless]='trixie linux-image-amd64 nohz_full=1 tsc=reliable'
)

make_initramfs() {
    local root=$work/root
    if [[ ! -d $work/base ]]; then
        rm -rf "$work/new"
        debian_sources | mmdebstrap --quiet --variant=extract --include=busybox,bash,jq,util-linux bookworm "$work/new" -
        rm -rf "$work"/new/{var,usr/share}
        mv "$work/new" "$work/base"
    fi
    rm -rf "$root"
    cp -a "$work/base" "$root"
    mkdir -p "$root"/{dev,proc,sys,tmp,tests,usr/local}
    tar -C "$root/usr/local" -xzf "$archive" bin
    cp tests/vm/{checks,kernels_guest}.sh "$root/tests"
    (cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/initramfs"
}

# With -icount, the guest's time goes by its instructions, whatever else the host is doing. Older kernels than Debian 13's
# then hang as they start a second CPU.
boot() {
    local release package more
    read -r release package more <<<"${guests[$1]}"
    kernel_of "$release" amd64 "$package" "$work/$1"
    timeout 900 qemu-system-x86_64 -accel tcg,thread=single -icount shift=2,sleep=off -smp 2 -m 2G -nic none -display none \
        -monitor none -serial stdio -no-reboot -kernel "$work/$1/vmlinuz" -initrd "$work/initramfs" \
        -append "console=ttyS0 quiet loglevel=1 panic=-1 mitigations=off $more rdinit=/bin/bash -- /tests/kernels_guest.sh $1" \
        </dev/null >"$work/$1.log" || echo "QEMU failed or ran out of time" >&2
    judge "$work/$1.log"
}

mkdir -p "$work"
make_initramfs
status=0
chosen=("${@:2}")
((${#chosen[@]})) || chosen=("${!guests[@]}")
for guest in "${chosen[@]}"; do
    boot "$guest" || status=1
done
exit $status
