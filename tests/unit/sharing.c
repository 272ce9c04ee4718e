/* The verdict on a line, from made-up samples of two threads on two cores. */
#include <criterion/criterion.h>

#include "query/contention/sharing_classify.h"

#define WORD(index) (UINT64_C(0xff) << 8 * (index))

static int64_t turn_ns;

/* Fills in what a thread was doing to the suspect at a time, and returns false for nothing. */
typedef bool behaviour(struct visit *visit, GRand *random);

/* What the hardware saw of the line; NULL for nothing. */
static GArray *hardware_visits;

static struct judgement judge(behaviour *act, bool is_spread, uint32_t seed) {
    static const int64_t periods_ns[] = {992000, 1016700};
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GArray) visits = g_array_new(FALSE, FALSE, sizeof(struct visit));
    g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(struct visit));
    for (int64_t next_ns[] = {0, g_rand_int_range(random, 0, 1000000)}; next_ns[0] < 2 * NS_PER_S;) {
        uint32_t core = next_ns[1] < next_ns[0];
        struct visit visit = {next_ns[core], periods_ns[core], .thread = core + 1, .cpu = core};
        if (act(&visit, random))
            g_array_append_val(visits, visit);
        next_ns[core] += periods_ns[core];
    }
    return sharing_judge(&(struct suspect){.is_spread = is_spread,
                                           .is_hot = !is_spread,
                                           .has_hitm_evidence = hardware_visits,
                                           .hitm = hardware_visits ? 2 : 0,
                                           .visits = {visits, hardware_visits ?: none, none}});
}

static void expect_always(behaviour *act, bool is_spread, enum sharing sharing) {
    for (uint32_t seed = 1; seed <= 5; seed++)
        cr_expect_eq(judge(act, is_spread, seed).sharing, sharing, "with seed %u and turns of %ld", seed, turn_ns);
}

static bool write_own_word(struct visit *visit, GRand *random) {
    visit->written = WORD(visit->cpu);
    return g_rand_double(random) < 0.5;
}

static bool write_lock_or_data(struct visit *visit, GRand *random) {
    visit->written = WORD(g_rand_int_range(random, 0, 5));
    return g_rand_double(random) < 0.5;
}

static bool write_own_index_or_read_the_other(struct visit *visit, GRand *random) {
    bool writes = g_rand_double(random) < 0.3;
    *(writes ? &visit->written : &visit->read) = WORD(writes ? visit->cpu : !visit->cpu);
    return true;
}

static bool only_read(struct visit *visit, GRand *random) {
    visit->read = WORD(g_rand_int_range(random, 0, 8));
    return true;
}

static bool take_turns(struct visit *visit, GRand *random) {
    write_own_word(visit, random);
    return visit->time_ns / turn_ns % 2 == visit->cpu;
}

Test(sharing, kind_follows_who_owns_the_bytes) {
    expect_always(write_own_word, false, SHARING_FALSE);
    expect_always(write_lock_or_data, false, SHARING_TRUE);
    expect_always(write_own_index_or_read_the_other, false, SHARING_FALSE);
    expect_always(only_read, false, SHARING_NONE);
}

Test(sharing, turns_are_dismissed_down_to_a_fifth_of_a_period) {
    for (turn_ns = 190 * NS_PER_US; turn_ns < 100 * NS_PER_MS; turn_ns *= 3)
        expect_always(take_turns, false, SHARING_NONE);
}

static bool write_interleaved(struct visit *visit, GRand *random) {
    visit->line = g_rand_int_range(random, 0, 1000);
    visit->written = WORD(2 * g_rand_int_range(random, 0, 4) + visit->cpu);
    return true;
}

static bool write_anywhere(struct visit *visit, GRand *random) {
    visit->line = g_rand_int_range(random, 0, 1000);
    visit->written = WORD(g_rand_int_range(random, 0, 8));
    return true;
}

static bool write_all_of_memory(struct visit *visit, GRand *random) {
    write_anywhere(visit, random);
    visit->line = g_rand_int_range(random, 0, 4000000);
    return true;
}

static bool swap_buffers(struct visit *visit, GRand *random) {
    write_anywhere(visit, random);
    visit->line += (visit->time_ns / turn_ns + visit->cpu) % 2 * 1000;
    return true;
}

Test(sharing, spread_sharing_is_sized_and_told_from_mere_size) {
    expect_always(write_interleaved, true, SHARING_FALSE);
    expect_always(write_anywhere, true, SHARING_TRUE);
    expect_always(write_all_of_memory, true, SHARING_NONE);
    cr_expect_float_eq(judge(write_interleaved, true, 1).lines, 1000, 100);
}

Test(sharing, buffers_that_threads_swap_are_not_spread_sharing) {
    for (turn_ns = 3 * NS_PER_MS; turn_ns < 500 * NS_PER_MS; turn_ns *= 3)
        expect_always(swap_buffers, true, SHARING_NONE);
}

static bool swap_buffers_seldom_seen(struct visit *visit, GRand *random) {
    return swap_buffers(visit, random) && g_rand_double(random) < 0.3;
}

static unsigned findings_in_100(behaviour *act) {
    unsigned findings = 0;
    for (uint32_t seed = 1; seed <= 100; seed++)
        findings += judge(act, true, seed).sharing > SHARING_UNSURE;
    return findings;
}

Test(sharing, too_few_samples_to_rule_out_turns_are_seldom_a_finding) {
    turn_ns = 3 * NS_PER_MS;
    cr_expect_leq(findings_in_100(swap_buffers_seldom_seen), 10);
}

/* Four buffers of 1024 lines go round, and each thread takes the one that the other has just left. */
static bool pass_buffers_on(struct visit *visit, GRand *random) {
    visit->line = (visit->time_ns / turn_ns + visit->cpu) % 4 * 1024 + g_rand_int_range(random, 0, 1024);
    visit->written = WORD(g_rand_int_range(random, 0, 8));
    return true;
}

static bool write_four_buffers(struct visit *visit, GRand *random) {
    write_anywhere(visit, random);
    visit->line = g_rand_int_range(random, 0, 4096);
    return true;
}

Test(sharing, buffers_passed_on_within_a_period_are_told_from_shared_ones) {
    turn_ns = 670 * NS_PER_US;
    unsigned alarms = findings_in_100(pass_buffers_on), found = findings_in_100(write_four_buffers);
    cr_expect(alarms <= 15 && found >= 90, "%u alarms, %u found", alarms, found);
}

Test(sharing, a_hitm_leaves_the_timers_verdict) {
    g_autoptr(GArray) loads = g_array_new(FALSE, FALSE, sizeof(struct visit));
    hardware_visits = g_array_append_vals(loads, &(struct visit){NS_PER_S, .read = WORD(1), .thread = 1, .hits = 1}, 1);
    struct judgement judgement = judge(write_own_word, false, 1);
    cr_expect(judgement.sharing == SHARING_FALSE && judgement.method == METHOD_TIMER);
}

static bool never(struct visit *visit, GRand *random) {
    (void)visit, (void)random;
    return false;
}

/* Thread 1 writes six times in as many ms and has a HITM, and thread 2 reads. */
static enum sharing judge_by_hardware(int reads) {
    g_autoptr(GArray) visits = g_array_new(FALSE, FALSE, sizeof(struct visit));
    for (int i = 0; i < 6; i++)
        g_array_append_vals(visits, &(struct visit){i * NS_PER_MS, .written = WORD(0), .thread = 1}, 1);
    for (int i = 0; i < reads; i++)
        g_array_append_vals(visits,
                            &(struct visit){reads == 1 ? 6 * NS_PER_MS : (2 * i + 1) * NS_PER_MS, .read = WORD(1),
                                            .thread = 2, .cpu = 1},
                            1);
    hardware_visits =
        g_array_append_vals(visits, &(struct visit){400 * NS_PER_MS, .read = WORD(0), .thread = 1, .hits = 1}, 1);
    return judge(never, false, 1).sharing;
}

Test(sharing, hardware_takes_several_accesses_of_another_thread) {
    cr_expect_eq(judge_by_hardware(3), SHARING_FALSE);
    cr_expect_eq(judge_by_hardware(1), SHARING_NONE);
}
