#!/bin/bash
# The arm64 guest's first process. QEMU's PMU counts cycles and instructions. Unlike a real one, it counts cycles on an
# idle core too, and it stops sampling, also for perf, while counters take turns.
# shellcheck disable=SC2016 # the dollar signs in quotes are jq's

/bin/busybox --install -s /bin
export PATH=/usr/bin:/bin RINGSIDE_STORE=/tmp/store
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir /dev/shm
ln -s /proc/self/fd /dev/fd
cd /tmp || exit
# shellcheck source=tests/vm/checks.sh
. /tests/checks.sh

# Nine ways to ask for cycles, of a PMU that has seven counters.
too_many_events=cycles,r11,r011,r0011,r00011,r000011,r0000011,r00000011,r000000011

definitions='
    def must(test; $why): if test then . else error($why) end;
    def near($what; $truth; $share; $slack):
        must((. - $truth | fabs) <= $truth * $share + $slack; "\($what): \(.), not \($truth)");
    def row($key; $value): first(.rows[] | select(.[$key] == $value)) // error("no row has the \($key) \($value)");'

record() {
    ringside run "$@" >output 2>errors || {
        cat errors
        return 1
    }
}

# holds FILTER QUERY...: the filter must get through the answer for the last run, and may read `$output`.
holds() {
    ringside "${@:2}" --run last --json >answer && jq -e --rawfile output output "$definitions $1" answer >/dev/null
}

daemon_is_up() {
    for _ in {1..100}; do
        ringside status --json | jq -e '.rows[] | select(.check == "samples" and .ok)' >/dev/null && return
        sleep 0.1
    done
    cat daemon.log
    return 1
}

has_known_shares() {
    holds 'must(.quality.sample_event == "cycles"; "sampled \(.quality.sample_event)")
        | (row("function"; "burn_seventy").total_ns | near("burn_seventy"; 1.4e9; 0.15; 0)) as $seventy
        | row("function"; "burn_thirty").total_ns | . / (. + $seventy) | near("burn_thirty"; 0.3; 0; 0.04)' top
}

samples_give_known_shares() {
    record -- split 2 && has_known_shares
}

# The kernel lowers this limit by itself where a PMU's interrupts are slow.
samples_stay_under_the_kernels_limit() {
    local setting=/proc/sys/kernel/perf_event_max_sample_rate before
    before=$(<$setting)
    set_sample_limit 1000
    record -- taskset -c 1 split 2
    set_sample_limit "$before"
    holds 'must(any(.quality.notes[]; test("lowered")); "the rate was not lowered")
        # An emulated PMU starts each period late, so there are fewer than the 1470 that were asked for.
        | .quality.samples | must(. > 1000 and . <= 1500; "\(.) samples are not just under three in a tick of 4 ms")' top &&
        has_known_shares
}

# Emulated interrupts are slow, so the kernel must not adapt the limit to them; but then it refuses a new one.
set_sample_limit() {
    echo 25 >/proc/sys/kernel/perf_cpu_time_max_percent
    echo "$1" >/proc/sys/kernel/perf_event_max_sample_rate
    echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
}

sampling_is_ringsides_own_work() {
    record -- split 1 && holds '[.rows[0].causes[] | select(.kind == "ringside") | .lost_ns] | add
        | must(. > 0; "no time is put down to ringside")' explain &&
        holds 'must(.rows[0].causes | tostring | test("arm-pmu") | not; "the PMU is blamed")' explain
}

# counts EVENT TRUTH ESTIMATED. Under QEMU, a cycle takes 1 ns and an instruction 4 ns.
counts() {
    holds "row(\"event\"; \"$1\") | must(.estimated == $3; tostring) | .value | near(\"$1\"; $2; 0.05; 0)" stat
}

run_counts_its_own_events() {
    record --event cycles,instructions -- split 2 && counts cycles 2e9 false && counts instructions 5e8 false
}

shared_counters_are_scaled() {
    record --event "$too_many_events" -- split 2 && counts r11 2e9 true &&
        holds 'row("event"; "r11").running_share | must(. > 0.2 and . < 0.9; "it ran \(.) of the time")' stat
}

cores_count_cycles() {
    record -- taskset -c 1 split 2 || return
    holds '.window.duration_ns as $truth | row("event"; "cycles").value | near("cycles"; $truth; 0.15; 0)' \
        stat --all-tasks --cpu 1
}

absent_counter_is_not_zero() {
    holds 'row("event"; "branch-misses") | must(.value == null and (.supported | not); tostring)' stat
}

# stacks PROGRAM SHAPE PART WHOLE: user-space samples whose stack matches PART must match WHOLE.
stacks() {
    record -- "$1" "$2" && has_stacks "${@:3}"
}

has_stacks() {
    ringside events --run last --type sample --json >answer &&
        jq -se --arg part "$1" --arg whole "$2" "$definitions"'
            map(select(.stack and .module != "[kernel]") | {truncated, stack: (.stack | join(";"))}
                | select(.stack | test($part)))
            | must(length > 0; "no stack matches \($part)")
            | map(must(.truncated == false and (.stack | test($whole)); tostring))' answer >/dev/null
}

check_stacks() {
    local program=$1 start='main;.*;_start$'
    check "$program: leaf with its caller in the link register" \
        stacks "$program" plt '^labs;' "^labs;call_library;$start"
    check "$program: PLT stub" has_stacks '^labs@plt;' "^labs@plt;call_library;$start"
    check "$program: vDSO" stacks "$program" vdso '^(__kernel_|\[vdso\]).*;read_clock;' \
        "^[^;]*;clock_gettime;(clock_seconds;)?read_clock;$start"
    check "$program: signal handler" stacks "$program" alarm '^leaf;' \
        "^leaf;handler;[^;]*;await_signal;set_alarm;$start"
}

switches_agree_with_getrusage() {
    record -- switcher 2 && holds '. as $answer
        | [$output | splits("\n") | split(" ") | select(length == 6 and .[0] != "process")]
        | must(length == 6; "switcher printed \($output)")
        | map(. as [$name, $tid, $voluntary, $involuntary] | $answer | row("tid"; $tid | tonumber)
            | (.voluntary | near("voluntary switches of \($name)"; $voluntary | tonumber; 0.01; 5)),
              (.involuntary | near("involuntary switches of \($name)"; $involuntary | tonumber; 0.01; 5)))' \
        sched --by thread
}

waits_have_stacks() {
    record -- locks 2 && holds '.rows[0] | must(.object == "ledger_lock" and .function == "take" and
        any(.stack[]; . == "work") and .wakers[0].comm == "holder"; tostring)' waits --comm wanter
}

contention_is_not_measured() {
    record -- p_atomic 1 && holds 'must(.verdict == "not measured" and .rows == []; tostring)' contention &&
        ringside contention --run last | grep 'not measured'
}

annotate_has_lines_and_no_instructions() {
    record -- split 1 && holds 'must(any(.quality.notes[]; test("only x86-64")); "no note says why")
        | must(any(.rows[]; .samples > 0 and (.file | test("split.c$"))); "no line of split.c has samples")
        | .rows | map(must(.instruction == null and (.address | test("[048c]$")); tostring))' annotate burn_seventy
}

passes_selftest() {
    ringside selftest --json >answer
    jq -e --arg reach "$1" '.reach == $reach and .quality.sample_event == "cycles" and [.rows[].ok] == [true, true, true, true, true, null]' answer ||
        { cat answer && false; }
}

# instructions COUNT: so many ways to ask for them.
instructions() {
    local zeros='' list=r8
    for ((i = 1; i < $1; i++)); do list+=,r${zeros}08 && zeros+=0; done
    echo "$list"
}

# Of the six general counters.
counts_all_of() {
    record --event "$(instructions "$1")" -- split 1 && holds "[.rows[] | select(.event | test(\"^r0*8$\"))]
        | must(length == $1; tostring) | map(must(.estimated | not; tostring) | .value | near(\"instructions\"; 2.5e8; 0.05; 0))" stat
}

leaves_the_last_counter() {
    counter_hog 5 >hog &
    local hog=$! status=0
    until [[ -s hog ]]; do sleep 0.1; done
    counts_all_of 1 && holds 'row("event"; "instructions") | must(.note | test("free"); tostring)' stat --all-tasks &&
        samples_give_known_shares || status=1
    kill $hog
    return $status
}

set_sample_limit 100000
if [[ ${1-} == --oldest ]]; then
    check "Linux $(uname -r): the self-test passes, without BPF" passes_selftest "no BPF"
    finish
    poweroff -f
fi
ringsided &>daemon.log &
daemon=$!
check "the daemon starts" daemon_is_up
check "samples of cycles give the known shares" samples_give_known_shares
check "samples stay under the kernel's limit" samples_stay_under_the_kernels_limit
check "the PMU's interrupts are ringside's own work" sampling_is_ringsides_own_work
check "run --event counts cycles and instructions" run_counts_its_own_events
check "half of the counters are free" counts_all_of 3
check "a run that needs all counters gets them" counts_all_of 6
check "counters that take turns are scaled and marked" shared_counters_are_scaled
check "a core's cycles are counted" cores_count_cycles
check "a counter that the PMU lacks has no value" absent_counter_is_not_zero
check "the CPU authenticates pointers" grep -qw paca /proc/cpuinfo
check_stacks shapes-unframed
check_stacks shapes-framed
check_stacks shapes-signed
check "frame pointers go on where the copy ends" \
    stacks shapes-framed big-frame '^leaf;' '^leaf;big_frame;main;[^;]*;__libc_start_main;_start$'
check "code without unwind tables" stacks shapes-untabled plt '^labs;' '^labs;call_library;main;.*;_start$'
check "switches agree with getrusage" switches_agree_with_getrusage
check "waits name the mutex, the stack and the holder" waits_have_stacks
check "contention is not measured" contention_is_not_measured
check "annotate gives lines and no x86 instructions" annotate_has_lines_and_no_instructions
kill "$daemon"
wait "$daemon"
check "a private daemon samples cycles" samples_give_known_shares
check "the last free counter is left to the run" leaves_the_last_counter
check "the self-test passes" passes_selftest all
if [[ ${1-} == --unit-tests ]]; then
    check "unit tests" unit-tests
fi
finish
poweroff -f
