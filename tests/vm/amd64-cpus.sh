# shellcheck shell=bash disable=SC2016,SC2154 # jq has variables of its own; amd64-tools.sh sets others
# Checks of CPUs that are off line, isolated or idle, in a guest with eight, the last of them isolated.

# set_online 0|1 CPU...
set_online() {
    local cpu
    for cpu in "${@:2}"; do
        echo "$1" >"/sys/devices/system/cpu/cpu$cpu/online" || return
    done
}

# With all CPUs emulated on one thread, the daemon cannot keep up with a run's usual rate, and may fall behind at this
# one. A run that lacks samples is made again only if it says that it lost some.
run_is_sampled_on() {
    for _ in {1..4}; do
        as member ringside run --freq 199 -- taskset -c "$1" "$home/split" 0.6 || return
        holds 'any(.rows[]; .function == "burn_seventy") and any(.rows[]; .function == "burn_thirty")' \
            top --run last --cpu "$1" && return
        holds 'any(.quality.gaps[]; .reason == "kernel ring full")' top --run last --cpu "$1" || return
    done
    false
}

# records_on CPU: both its samples and its switches, and under no other CPU's number.
records_on() {
    run_is_sampled_on "$1" &&
        holds "[.rows[] | select(.running_ns > 0.5e9).cpu] == [$1]" sched --run last --by cpu --comm split
}

records_with_holes() {
    local since
    set_online 0 1 3 4 && [[ $(</sys/devices/system/cpu/online) == 0,2,5-7 ]] && systemctl restart ringsided || return
    since=$(now)
    records_on 0 && records_on 2 && records_on 5 && records_on 6 &&
        holds 'all(.quality.gaps[].cpus[]; IN(1, 3, 4) | not)' explain --run last &&
        holds '[.rows[] | select(.recorded_ns > 0).cpu] == [0, 2, 5, 6, 7]' sched --by cpu --since "@$since"
}

follows_hops_over_holes() {
    local tid voluntary involuntary hops
    read -r _ tid voluntary involuntary _ hops < <(as member ringside run -- taskset -c 2,6 "$home/switcher" 1 |
        grep ^hopper)
    holds "[.rows[] | select(.migrations > 0).cpu] - [0, 5] == [2, 6] and
        ([.rows[].migrations] | add - $hops | fabs) <= 3 and
        ([.rows[].switches] | add - $voluntary - $involuntary | fabs) <= 5" sched --run last --by cpu --tid "$tid"
}

records_isolated_cpu() {
    [[ $(</sys/devices/system/cpu/isolated) == 7 ]] && records_on 7 &&
        holds '[.rows[].comm] | index("split") and (index("ringsided") | not)' sched --by process --cpu 7
}

# The run begins at once, on a CPU that this daemon has never seen.
records_new_cpu() {
    set_online 1 3 && records_on 3 && set_online 0 3
}

follows_hotplug() {
    local left back
    set_online 0 5 && records_on 2 && left=$(now) && sleep 1 && back=$(now) && set_online 1 5 && records_on 5 &&
        holds '[.rows[] | select(.recorded_ns > 0).cpu] == [0, 2, 6, 7]' \
            sched --by cpu --since "@$left" --until "@$back"
}

samples_cpu() {
    taskset -c "$1" "$home/split" 0.3 && holds 'any(.rows[]; .function == "burn_seventy")' top --cpu "$1" --since "@$2"
}

# The kernel ends a CPU's perf events when it leaves, and the daemon, being stopped, never sees it gone.
follows_brief_absence() {
    local pid left
    pid=$(property ringsided MainPID) left=$(now)
    kill -STOP "$pid" && set_online 0 6 && set_online 1 6
    kill -CONT "$pid" && eventually samples_cpu 6 "$(now)" &&
        holds 'any(.quality.gaps[]; .reason == "cpu restarted")' top --cpu 6 --since "@$left" &&
        holds 'all(.quality.gaps[]; .reason != "cpu restarted")' top --cpu 2 --since "@$left"
}

waits_for_its_cpu() {
    local config=/etc/ringside/ringsided.conf
    echo 'cpu = 2' >>$config && systemctl restart ringsided && set_online 0 2 &&
        eventually holds 'any(.rows[]; .check == "recording" and (.ok | not))' status && set_online 1 2 &&
        eventually holds 'all(.rows[]; .check != "recording")' status && records_on 2
    local status=$?
    sed -i '$d' $config && systemctl restart ringsided && return $status
}

names_no_idle_task='all(.. | objects | .comm, .waker_comm | strings; startswith("swapper") | not) and
    all(.. | objects | .tid, .pid, .waker_tid; . != 0)'

sleeper_is_not_preempted() {
    local tid voluntary involuntary rounds
    read -r _ tid voluntary involuntary _ rounds < <(as member ringside run -- taskset -c 7 "$home/sleeper" 0.3 |
        grep ^sleeper)
    holds ".rows[0] | (.involuntary - $involuntary | fabs) <= 3 and (.voluntary - $voluntary | fabs) <= 3" \
        sched --run last --tid "$tid" && holds "$names_no_idle_task" sched --run last --all-tasks &&
        holds "$names_no_idle_task and any(.rows[0].causes[]; .kind == \"wake-up\" and .cpu == 7)" explain --run last &&
        events_hold "$names_no_idle_task and (map(select(.waker == \"timer\")) | length - $rounds | fabs) <= 3" \
            --run last --type wakeup --tid "$tid"
}

# The second disk takes 5 ms to answer, by when the reader sleeps and its core idles.
device_wakes_reader() {
    ringside run --name disk -- taskset -c 7 dd if=/dev/vdb of=/dev/null iflag=direct count=100 status=none &&
        events_hold "$names_no_idle_task"' and (map(select(.waker | IN("irq", "softirq")) | .interrupt | numbers) |
            length > 20)' --run disk --type wakeup --comm dd
}

# interrupts_of CPU: so far, of every kind.
interrupts_of() {
    local names line sum=0 column
    {
        read -ra names
        for column in "${!names[@]}"; do [[ ${names[column]} != "CPU$1" ]] || break; done
        while read -ra line; do ((${#line[@]} < 3)) || ((sum += line[column + 1], 1)); done
    } </proc/interrupts
    echo $sum
}

# interrupts_while CPU COMMAND...: how many it takes during the command and five seconds more.
interrupts_while() {
    local before
    before=$(interrupts_of "$1")
    "${@:2}" >/dev/null && sleep 5 && echo $(($(interrupts_of "$1") - before))
}

is_paused() {
    holds 'any(.rows[]; .check == "idle cores" and (.detail | endswith("7")))' status
}

# The kernel's own housekeeping may wake the core in any one try. Its sampler alone would interrupt it 500 times.
takes_no_more_than() {
    local count
    for _ in {1..5}; do
        eventually is_paused && count=$(interrupts_while 7 ringside stat --cpu 7 --since -1s) || return
        echo "interrupts: $count with the daemon, $1 without" | tee /dev/console
        ((count > $1 + 4)) || return 0
    done
    false
}

spares_idle_isolated_cpu() {
    local without
    systemctl stop ringsided && without=$(interrupts_while 7 true)
    systemctl start ringsided && takes_no_more_than "$without"
}

wakes_for_work() {
    local since
    eventually is_paused && since=$(now) && taskset -c 7 "$home/split" 2 &&
        holds '([.rows[].self_ns] | add) as $sampled | $sampled > 0 and
            ($sampled + .quality.lost_events * 1e9 / 99 | . > 1e9 and . < 3e9)' top --cpu 7 --since "@$since"
}

# A stopped daemon cannot wake the core.
counts_what_a_pause_misses() {
    local since
    eventually is_paused && since=$(now) && systemctl kill --signal STOP ringsided || return
    taskset -c 7 "$home/split" 2
    systemctl kill --signal CONT ringsided &&
        eventually holds '[.quality.gaps[] | select(.reason == "core dozing").lost_events] | add > 50' \
            top --cpu 7 --since "@$since"
}

check_cpus() {
    check "CPUs 0,2,5-7 are recorded, each under its number" records_with_holes
    check "a thread is followed between CPUs 2 and 6" follows_hops_over_holes
    check "an isolated CPU is recorded, and left alone" records_isolated_cpu
    check "an idle isolated CPU takes no interrupts of ours" spares_idle_isolated_cpu
    check "it is sampled again when it gets work" wakes_for_work
    check "the samples that it misses while it is paused are counted" counts_what_a_pause_misses
    check "on a quiet core, idle is neither victim nor culprit, and the timer wakes a sleeper" sleeper_is_not_preempted
    check "on an idle core, the disk's interrupt wakes a reader" device_wakes_reader
    check "a CPU that comes on line is recorded" records_new_cpu
    check "a CPU goes off line and returns" follows_hotplug
    check "a CPU returns before the daemon has seen it leave" follows_brief_absence
    check "with its only CPU off line, it says so and waits" waits_for_its_cpu
}
