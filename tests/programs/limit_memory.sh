#!/bin/sh
# Runs a command with 16 MiB, in a cgroup that lasts only as long. Exits with 77 if it can have none.
if [ -d /run/systemd/system ]; then
    exec systemd-run --quiet --scope --property MemoryMax=16M "$@"
fi
parent=/sys/fs/cgroup/memory$(sed -nE 's/^[0-9]+:memory://p' /proc/self/cgroup)
group=$parent/ringside-test-$$
[ -f "$parent/memory.limit_in_bytes" ] && mkdir "$group" || exit 77
trap 'rmdir "$group"' EXIT
echo 16M >"$group/memory.limit_in_bytes"
# shellcheck disable=SC2016 # the inner shell's arguments
sh -ec 'echo $$ >"$0/cgroup.procs"; exec "$@"' "$group" "$@"
