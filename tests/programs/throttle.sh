#!/bin/sh
# Runs a command with a fifth of a CPU, in a cgroup that lasts only as long. Exits with 77 if it can have none.
if [ -d /run/systemd/system ]; then
    exec systemd-run --quiet --scope --property CPUQuota=20% "$@"
fi
# In version 1, a cgroup can be made below this process's own without a change to that.
parent=/sys/fs/cgroup/cpu$(sed -nE 's/^[0-9]+:([^:]*,)?cpu(,[^:]*)?://p' /proc/self/cgroup)
group=$parent/ringside-test-$$
[ -f "$parent/cpu.cfs_quota_us" ] && mkdir "$group" || exit 77
trap 'rmdir "$group"' EXIT
echo 20000 >"$group/cpu.cfs_quota_us"
# shellcheck disable=SC2016 # the inner shell's arguments
sh -ec 'echo $$ >"$0/cgroup.procs"; exec "$@"' "$group" "$@"
