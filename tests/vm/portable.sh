#!/usr/bin/env bash
# Has the portable archive give the demo's three answers in an empty root folder, and in bare chroots of Debian.
# Usage: tests/vm/portable.sh ARCHIVE RELEASE..., as root.
set -euo pipefail
archive=$(realpath "$1")
cd "$(dirname "$(readlink -f "$0")")/../.."
# shellcheck source=tests/vm/host.sh
. tests/vm/host.sh
work=$PWD/build/vm/portable root=$PWD/build/vm/portable/root
host_release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)

# Every mount is in a namespace that ends with the command.
ringside() {
    # shellcheck disable=SC2016 # the inner shell's arguments
    unshare --mount sh -ec 'for folder in proc sys dev; do mount --rbind /$folder "$0/$folder"; done
        exec env -i RINGSIDE_STORE=/tmp/store "$(command -v chroot)" "$0" /usr/local/bin/ringside "$@"' "$root" "$@"
}

answers() {
    ringside run --name demo -- /demo && ringside top --run demo --by line | grep 'demo.c.*parse_orders' &&
        ringside sched --run demo | grep reporter && ringside contention --run demo | grep 'false sharing of stats'
}

make_root() {
    rm -rf --one-file-system "$root"
    mkdir -p "$root"/{proc,sys,dev,tmp,usr/local}
    if [[ $1 != nothing && ! -f $work/$1.tar ]]; then
        debian_sources | grep " $host_release main" | sed "s/ $host_release/ $1/" |
            mmdebstrap --quiet --variant=minbase --format=tar "$1" "$work/new.tar" -
        mv "$work/new.tar" "$work/$1.tar"
    fi
    [[ $1 == nothing ]] || tar -C "$root" -xf "$work/$1.tar" --exclude=./dev/*
    tar -C "$root/usr/local" --no-overwrite-dir --keep-directory-symlink -xzf "$archive"
    cp "$work/demo" "$root"
}

# shellcheck source=tests/vm/checks.sh
. tests/vm/checks.sh
mkdir -p "$work"
cc -O2 -g -static -pthread -D_GNU_SOURCE -Itests/workloads tests/workloads/{demo,harness}.c -o "$work/demo"
for release in nothing "${@:2}"; do
    make_root "$release"
    check "the demo's three answers, in a root folder with $release" answers
done >"$work/log"
finish >>"$work/log"
rm -rf --one-file-system "$root"
judge "$work/log"
