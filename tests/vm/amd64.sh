#!/usr/bin/env bash
# Boots Debian's own kernel with systemd, twice, and has amd64-guest.sh try the package there. Between the boots the
# power is cut. Usage: tests/vm/amd64.sh PACKAGE BUILT_TESTS, as root.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
# shellcheck source=tests/vm/host.sh
. "$here/host.sh"
package=$1 built=$2
work=$(realpath --canonicalize-missing "$here/../../build/vm/amd64")
boot_limit_s=1400

# It is kept for as long as the package needs the same.
make_base() {
    local wanted sources
    wanted=systemd-sysv,udev,linux-image-cloud-amd64,jq,util-linux,$(dpkg-deb --field "$package" Depends |
        sed -E 's/ \([^)]*\)//g; s/ \|[^,]*//g; s/ //g')
    [[ -f $work/base.tar && $(<"$work/base.packages") == "$wanted" ]] && return
    mapfile -t sources < <(debian_sources)
    rm -f "$work/base.tar"
    echo "$wanted" >"$work/base.packages"
    mmdebstrap --quiet --variant=essential --include="$wanted" --format=tar \
        "$(cut -d ' ' -f 3 <<<"${sources[0]}" | cut -d - -f 1)" "$work/base.new" "${sources[@]}"
    mv "$work/base.new" "$work/base.tar"
}

make_disk() {
    local root=$work/root
    rm -rf "$root" "$work/disk"
    mkdir -p "$root/opt/test"
    tar -C "$root" -xf "$work/base.tar" --exclude=./dev/*
    cp "$here/checks.sh" "$here/../programs/throttle.sh" "$here"/amd64-*.sh "$built"/workloads/{locks,p_atomic,sleeper,split,switcher} \
        "$built/programs/jit" "$root/opt/test"
    (cd "$root/opt/test" && objcopy --only-keep-debug split split.debug && objcopy --strip-all --add-gnu-debuglink split.debug split stripped)
    cp "$package" "$root/opt/test/ringside.deb"
    cp "$root"/boot/vmlinuz-* "$work/kernel"
    cp "$root"/boot/initrd.img-* "$work/initrd"
    cat >"$root/etc/systemd/system/vm-test.service" <<END
[Unit]
Requires=multi-user.target
After=multi-user.target
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
Type=oneshot
ExecStart=/opt/test/amd64-guest.sh
StandardOutput=tty
TTYPath=/dev/ttyS0
END
    mke2fs -q -t ext4 -d "$root" "$work/disk" 3G >/dev/null
    rm -rf "$root"
}

# boot LOG CPUS: until the guest turns itself off, or asks for its power to be cut. With a thread for each CPU,
# QEMU 7.2 sometimes hangs a kernel that patches its own code, as it does to attach a BPF program.
boot() {
    : >"$1"
    rm -f "$work"/qmp.{in,out} && mkfifo "$work/qmp.in" && touch "$work/qmp.out"
    qemu-system-x86_64 -accel tcg,thread=single -smp "$2" -m 1G -nic none -display none -no-reboot -serial "file:$1" \
        -qmp "pipe:$work/qmp" -kernel "$work/kernel" -initrd "$work/initrd" \
        -drive "file=$work/disk,format=raw,if=virtio" -drive driver=null-co,read-zeroes=on,latency-ns=5000000,if=virtio \
        -append "root=/dev/vda rw console=ttyS0 quiet loglevel=1 panic=-1 mitigations=off isolcpus=7 \
            systemd.unit=vm-test.service systemd.mask=serial-getty@ttyS0.service systemd.mask=getty-static.service" &
    qemu=$!
    until [[ -s $work/qmp.out ]] || ! kill -0 "$qemu" 2>/dev/null; do sleep 0.1; done
    tell_qemu qmp_capabilities
    local deadline=$((SECONDS + boot_limit_s))
    while kill -0 "$qemu" 2>/dev/null && ((SECONDS < deadline)) && ! grep -q '^cut the power' "$1"; do
        wake_if_suspended
        sleep 0.2
    done
    cut_power
    judge "$1"
}

# An alarm of the guest's own could pass before it has got to sleep.
wake_if_suspended() {
    if (($(grep -c '"SUSPEND"' "$work/qmp.out") > $(grep -c '"WAKEUP"' "$work/qmp.out"))); then
        sleep 5
        tell_qemu system_wakeup
    fi
}

tell_qemu() {
    echo "{\"execute\": \"$1\"}" 1<>"$work/qmp.in"
}

cut_power() {
    if [[ -n $qemu ]]; then
        { kill -KILL "$qemu" && wait "$qemu"; } 2>/dev/null || true
    fi
    qemu=
}

qemu=
trap cut_power EXIT
mkdir -p "$work"
make_base
make_disk
status=0
boot "$work/first-boot.log" 2 || status=1
boot "$work/second-boot.log" 8 || status=1
rm -f "$work/disk"
exit $status
