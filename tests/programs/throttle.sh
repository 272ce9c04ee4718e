#!/bin/sh
# Runs a command with a fifth of a CPU, in a cgroup that it makes and removes. Exits with 77 if it can make none.
if [ -f /sys/fs/cgroup/cpu/cpu.cfs_quota_us ]; then
    group=/sys/fs/cgroup/cpu$(sed -nE 's/^[0-9]+:([^:]*,)?cpu(,[^:]*)?://p' /proc/self/cgroup)/ringside-test-$$
    quota=cpu.cfs_quota_us
else
    # In version 2, a cgroup that has processes can give its children no quota, unless it is the root.
    group=/sys/fs/cgroup/ringside-test-$$
    quota=cpu.max
fi
mkdir "$group" || exit 77
trap 'rmdir "$group"' EXIT
echo 20000 >"$group/$quota" || exit 77
sh -ec 'echo $$ >"$0/cgroup.procs"; exec "$@"' "$group" "$@"
