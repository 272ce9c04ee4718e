# shellcheck shell=bash disable=SC2016,SC2154 # jq has variables of its own; amd64-tools.sh sets others
# Checks that the service, in its sandbox, gives the names, stacks, waits and contention that a private daemon gives.

names_jit_code() {
    as member env -C "$home" ringside run -- ./jit "$1" &&
        holds 'any(.rows[]; .function == "first_code")' top --run last --callees first_period &&
        holds 'any(.rows[]; .function == "second_code")' top --run last --callees second_period
}

reads_a_debug_file() {
    as member ringside run -- "$home/stripped" 1 && holds "$is_split" top --run last &&
        holds 'any(.rows[]; .file // "" | test("split.c$"))' top --run last --by line
}

# The daemon learns of the process only once it has gone.
names_a_process_that_has_gone() {
    local since
    as member sh -c "{ cat $home/split; echo; } >$home/brief && chmod +x $home/brief" && since=$(now) &&
        systemctl kill --signal STOP ringsided || return
    as member "$home/brief" 0.2
    systemctl kill --signal CONT ringsided &&
        eventually holds 'any(.rows[]; .function == "burn_seventy" and .module == "brief")' top --comm brief --since "@$since"
}

has_whole_stacks() {
    as member ringside run -- "$home/split" 1 && events_hold 'map(select(.function == "burn_seventy"))
        | length > 20 and all(.[]; (.truncated | not) and (.stack | index("main")))' --run last --type sample
}

names_the_lock() {
    as member ringside run -- "$home/locks" 2 && holds 'any(.rows[]; .object == "ledger_lock" and .function == "take" and
        .wakers[0].comm == "holder")' waits --run last --comm wanter
}

# Emulated CPUs take turns, and their interrupts land at the ends of blocks of code, so only the addresses can be judged.
examines_accesses() {
    as member ringside run -- "$home/p_atomic" 2 &&
        holds '.verdict != "not measured" and .quality.samples > 100 and .quality.unrecovered_share < 0.25' contention --run last
}

# The copy and the registers must fit the 16 bits of a record's size.
samples_with_the_largest_stack_copy() {
    local pid status=0
    ringsided --store /var/tmp/large --stack-size 64K &
    pid=$!
    eventually test -S /var/tmp/large/control.sock && ringside run --store /var/tmp/large -- "$home/split" 1 &&
        ringside top --store /var/tmp/large --run last --json | jq -e '.quality.samples > 100' || status=1
    kill $pid && wait $pid
    return $status
}

check_answers() {
    check "it names JIT code from a perf map" names_jit_code map
    check "it names JIT code from a jitdump" names_jit_code dump
    check "it reads a debug file" reads_a_debug_file
    check "it names a process that has gone" names_a_process_that_has_gone
    check "its stacks are whole" has_whole_stacks
    check "it names a lock, the waiting function and the holder" names_the_lock
    check "it examines samples for contention" examines_accesses
    check "it samples with the largest copy of the stack" samples_with_the_largest_stack_copy
}
