#!/bin/bash
# The first process of the guests of kernels.sh. Its argument says which this is.
# shellcheck disable=SC2016 # the dollar signs in quotes are jq's

/bin/busybox --install -s /bin
export PATH=/usr/local/bin:/usr/bin:/bin RINGSIDE_STORE=/tmp/store
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir /dev/shm
cd /tmp || exit
# shellcheck source=tests/vm/checks.sh
. /tests/checks.sh
compute=(ringside selftest --workload compute)
kernel="Linux $(uname -r)"

# holds CONDITION ARGUMENT...
holds() {
    ringside "${@:2}" --json >answer
    jq -e "$1" answer >/dev/null || { jq -c . answer | cut -c -2500 && false; }
}

# Emulated interrupts land at the ends of blocks of code, so contention cannot be judged.
passes_selftest() {
    holds ".reach == \"$1\" and all(.rows[]; .ok) and (.rows | length == 5)" selftest --check samples,time,stacks,switches,counters
}

# The first run fills the archive. Emulated, the daemon cannot do that and keep up with the samples.
keeps_functions_despite_throttles() {
    ringside run --name archive -- taskset -c 1 "${compute[@]}" || return
    ringside run --name base -- taskset -c 1 "${compute[@]}" && ringside run --name candidate -- taskset -c 1 "${compute[@]}" &&
        holds '[.quality.gaps[] | select(.reason == "throttled")] | .[0].parts > 2 and .[0].duration_ns < 5e7' top --run base &&
        holds 'any(.rows[]; .function == "ringside_selftest_larger" and .delta_ns and .base_ns > 1e9)' compare base candidate
}

# At this rate hardly any wait is sampled as it begins. Before Linux 6.16, a kprobe samples its end.
keeps_stacks_of_long_waits() {
    ringside run --freq 5 -- bash -c 'for _ in {1..60}; do sleep 0.05; done' &&
        holds 'any(.rows[]; .count >= 60 and (.estimated | not) and any(.stack[]; test("wait4")))' waits --run last
}

# The backtrace that this asks of the other CPU is made in an NMI.
times_nmis() {
    ringside run -- taskset -c 0 sh -c "taskset -c 1 ${compute[*]} & sleep 1; echo l >/proc/sysrq-trigger; wait" &&
        holds 'any(.rows[].interrupts[]; .name == "NMI" and .time_ns > 1e5)' sched --run last --by cpu --cpu 1
}

# A real-time task preempts another of its CPU in the page allocator, and then needs the same locks.
lock_waits_are_blocked_time() {
    ringside run -- taskset -c 1 sh -c 'while [ ! -e finished ]; do dd if=/dev/zero of=pages bs=1M count=8 2>/dev/null; done &
        chrt -f 1 sh -c "for i in \$(seq 200); do usleep 1300; dd if=/dev/zero of=more bs=64k count=1 2>/dev/null; done"
        touch finished; wait' &&
        holds 'any(.rows[]; .blocked_ns > 0 and any(.stack[]; test("rtlock")))' waits --run last &&
        ringside events --run last --type switch --json | jq -se 'all(.[]; .voluntary != true or .state != "runnable")'
}

case $1 in
oldest) check "$kernel: the self-test passes, without BPF" passes_selftest "no BPF" ;;
newest)
    check "$kernel: the self-test passes" passes_selftest all
    check "$kernel: NMIs are timed" times_nmis
    check "$kernel: long waits keep their stacks" keeps_stacks_of_long_waits
    mount -t securityfs none /sys/kernel/security && echo confidentiality >/sys/kernel/security/lockdown
    check "$kernel, locked down: the self-test passes, without BPF" passes_selftest "no BPF"
    ;;
realtime)
    check "$kernel: the self-test passes" passes_selftest all
    check "$kernel: a wait for a kernel lock is blocked time" lock_waits_are_blocked_time
    ;;
tickless)
    check "$kernel, nohz_full: the self-test passes" passes_selftest all
    check "$kernel, nohz_full: throttles are brief, and compare keeps its functions" keeps_functions_despite_throttles
    ;;
esac
finish
poweroff -f
