/* The verdict on a line, from made-up samples of two threads on two cores. */
#include <criterion/criterion.h>

#include "query/contention/sharing_classify.h"

#define WORD(index) (UINT64_C(0xff) << 8 * (index))

static int64_t turn_ns;

/* Fills in what a thread was doing to the candidate at a time, and returns false for nothing. */
typedef bool behaviour(struct line_sample *line_sample, GRand *random);

/* What the hardware saw of the line; NULL for nothing. */
static GArray *hardware_line_samples;

static struct sharing_result judge(behaviour *act, bool is_spread, uint32_t seed) {
    static const int64_t periods_ns[] = {992000, 1016700};
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GArray) line_samples = g_array_new(FALSE, FALSE, sizeof(struct line_sample));
    g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(struct line_sample));
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(struct sample_time));
    struct sample_times times = {list};
    for (int64_t next_ns[] = {0, g_rand_int_range(random, 0, 1000000)}; next_ns[0] < 2 * NS_PER_S;) {
        uint32_t core = next_ns[1] < next_ns[0];
        struct line_sample line_sample = {next_ns[core], periods_ns[core], .thread = core + 1, .cpu = core};
        g_array_append_vals(list, &(struct sample_time){line_sample.time_ns, line_sample.thread}, 1);
        ++*u128_map_at(&times.counts, line_sample.thread, 0);
        if (act(&line_sample, random))
            g_array_append_val(line_samples, line_sample);
        next_ns[core] += periods_ns[core];
    }
    struct sharing_result result =
        sharing_classify(&(struct candidate_line){.is_spread = is_spread,
                                                  .is_hot = !is_spread,
                                                  .has_hitm_evidence = hardware_line_samples,
                                                  .hitm = hardware_line_samples ? 2 : 0,
                                                  .line_samples = {line_samples, hardware_line_samples ?: none, none},
                                                  .all_samples = &times});
    u128_map_clear(&times.counts);
    return result;
}

static void expect_always(behaviour *act, bool is_spread, enum sharing sharing) {
    for (uint32_t seed = 1; seed <= 5; seed++)
        cr_expect_eq(judge(act, is_spread, seed).sharing, sharing, "with seed %u and turns of %ld", seed, turn_ns);
}

static bool write_own_word(struct line_sample *line_sample, GRand *random) {
    line_sample->written = WORD(line_sample->cpu);
    return g_rand_double(random) < 0.5;
}

static bool write_lock_or_data(struct line_sample *line_sample, GRand *random) {
    line_sample->written = WORD(g_rand_int_range(random, 0, 5));
    return g_rand_double(random) < 0.5;
}

static bool write_own_index_or_read_the_other(struct line_sample *line_sample, GRand *random) {
    bool writes = g_rand_double(random) < 0.3;
    *(writes ? &line_sample->written : &line_sample->read) = WORD(writes ? line_sample->cpu : !line_sample->cpu);
    return true;
}

static bool only_read(struct line_sample *line_sample, GRand *random) {
    line_sample->read = WORD(g_rand_int_range(random, 0, 8));
    return true;
}

static bool take_turns(struct line_sample *line_sample, GRand *random) {
    write_own_word(line_sample, random);
    return line_sample->time_ns / turn_ns % 2 == line_sample->cpu;
}

Test(sharing, kind_follows_who_owns_the_bytes) {
    expect_always(write_own_word, false, SHARING_FALSE);
    expect_always(write_lock_or_data, false, SHARING_TRUE);
    expect_always(write_own_index_or_read_the_other, false, SHARING_FALSE);
    expect_always(only_read, false, SHARING_NONE);
}

static bool swap_words(struct line_sample *line_sample, GRand *random) {
    line_sample->written = WORD((line_sample->time_ns / turn_ns + line_sample->cpu) % 2);
    return g_rand_double(random) < 0.7;
}

static bool write_own_word_or_all_rarely(struct line_sample *line_sample, GRand *random) {
    line_sample->written = g_rand_double(random) < 0.005 ? UINT64_MAX : WORD(line_sample->cpu);
    return true;
}

static bool write_own_word_or_a_common_one(struct line_sample *line_sample, GRand *random) {
    line_sample->written = WORD(g_rand_double(random) < 0.7 ? 2 : line_sample->cpu);
    return true;
}

Test(sharing, kind_follows_what_happens_at_the_same_time) {
    for (turn_ns = 300 * NS_PER_US; turn_ns < NS_PER_S; turn_ns *= 4)
        expect_always(swap_words, false, SHARING_FALSE);
    expect_always(write_own_word_or_all_rarely, false, SHARING_FALSE);
    expect_always(write_own_word_or_a_common_one, false, SHARING_BOTH);
}

Test(sharing, turns_are_dismissed_down_to_a_tenth_of_a_period) {
    for (turn_ns = 95 * NS_PER_US; turn_ns < 100 * NS_PER_MS; turn_ns *= 3)
        expect_always(take_turns, false, SHARING_NONE);
}

static bool write_interleaved(struct line_sample *line_sample, GRand *random) {
    line_sample->line = g_rand_int_range(random, 0, 1000);
    line_sample->written = WORD(2 * g_rand_int_range(random, 0, 4) + line_sample->cpu);
    return true;
}

static bool write_anywhere(struct line_sample *line_sample, GRand *random) {
    line_sample->line = g_rand_int_range(random, 0, 1000);
    line_sample->written = WORD(g_rand_int_range(random, 0, 8));
    return true;
}

static bool write_all_of_memory(struct line_sample *line_sample, GRand *random) {
    write_anywhere(line_sample, random);
    line_sample->line = g_rand_int_range(random, 0, 4000000);
    return true;
}

static bool swap_buffers(struct line_sample *line_sample, GRand *random) {
    write_anywhere(line_sample, random);
    line_sample->line += (line_sample->time_ns / turn_ns + line_sample->cpu) % 2 * 1000;
    return true;
}

Test(sharing, spread_sharing_is_sized_and_told_from_mere_size) {
    expect_always(write_interleaved, true, SHARING_FALSE);
    expect_always(write_anywhere, true, SHARING_TRUE);
    expect_always(write_all_of_memory, true, SHARING_NONE);
    cr_expect_float_eq(judge(write_interleaved, true, 1).lines, 1000, 100);
}

static bool swap_interleaved(struct line_sample *line_sample, GRand *random) {
    line_sample->line = g_rand_int_range(random, 0, 1000);
    line_sample->written =
        WORD(INT64_C(2) * g_rand_int_range(random, 0, 4) + (line_sample->time_ns / turn_ns + line_sample->cpu) % 2);
    return true;
}

static bool move_together(struct line_sample *line_sample, GRand *random) {
    line_sample->line = (uint64_t)(line_sample->time_ns / turn_ns);
    return write_own_word(line_sample, random);
}

static bool move_one_behind(struct line_sample *line_sample, GRand *random) {
    line_sample->line = (uint64_t)(line_sample->time_ns / turn_ns) + line_sample->cpu;
    return write_own_word(line_sample, random);
}

Test(sharing, spread_sharing_is_judged_by_what_happens_at_the_same_time) {
    for (turn_ns = 700 * NS_PER_US; turn_ns < 10 * NS_PER_MS; turn_ns *= 3) {
        expect_always(swap_interleaved, true, SHARING_FALSE);
        expect_always(move_together, true, SHARING_FALSE);
        expect_always(move_one_behind, true, SHARING_NONE);
    }
}

Test(sharing, buffers_that_threads_swap_are_not_spread_sharing) {
    for (turn_ns = 3 * NS_PER_MS; turn_ns < 500 * NS_PER_MS; turn_ns *= 3)
        expect_always(swap_buffers, true, SHARING_NONE);
}

static bool swap_buffers_seldom_seen(struct line_sample *line_sample, GRand *random) {
    return swap_buffers(line_sample, random) && g_rand_double(random) < 0.3;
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
static bool pass_buffers_on(struct line_sample *line_sample, GRand *random) {
    line_sample->line =
        (line_sample->time_ns / turn_ns + line_sample->cpu) % 4 * 1024 + g_rand_int_range(random, 0, 1024);
    line_sample->written = WORD(g_rand_int_range(random, 0, 8));
    return true;
}

static bool write_four_buffers(struct line_sample *line_sample, GRand *random) {
    write_anywhere(line_sample, random);
    line_sample->line = g_rand_int_range(random, 0, 4096);
    return true;
}

Test(sharing, buffers_passed_on_within_a_period_are_told_from_shared_ones) {
    turn_ns = 670 * NS_PER_US;
    unsigned alarms = findings_in_100(pass_buffers_on), found = findings_in_100(write_four_buffers);
    cr_expect(alarms <= 15 && found >= 90, "%u alarms, %u found", alarms, found);
}

Test(sharing, a_hitm_leaves_the_timers_verdict) {
    g_autoptr(GArray) loads = g_array_new(FALSE, FALSE, sizeof(struct line_sample));
    hardware_line_samples =
        g_array_append_vals(loads, &(struct line_sample){NS_PER_S, .read = WORD(1), .thread = 1, .hits = 1}, 1);
    struct sharing_result result = judge(write_own_word, false, 1);
    cr_expect(result.sharing == SHARING_FALSE && result.method == METHOD_TIMER);
}

static bool never(struct line_sample *line_sample, GRand *random) {
    (void)line_sample, (void)random;
    return false;
}

/* Thread 1 writes six times in as many ms and has a HITM, and thread 2 reads. */
static enum sharing judge_by_hardware(int reads) {
    g_autoptr(GArray) line_samples = g_array_new(FALSE, FALSE, sizeof(struct line_sample));
    for (int i = 0; i < 6; i++)
        g_array_append_vals(line_samples, &(struct line_sample){i * NS_PER_MS, .written = WORD(0), .thread = 1}, 1);
    for (int i = 0; i < reads; i++)
        g_array_append_vals(line_samples,
                            &(struct line_sample){reads == 1 ? 6 * NS_PER_MS : (2 * i + 1) * NS_PER_MS, .read = WORD(1),
                                                  .thread = 2, .cpu = 1},
                            1);
    hardware_line_samples = g_array_append_vals(
        line_samples, &(struct line_sample){400 * NS_PER_MS, .read = WORD(0), .thread = 1, .hits = 1}, 1);
    return judge(never, false, 1).sharing;
}

Test(sharing, hardware_takes_several_accesses_of_another_thread) {
    cr_expect_eq(judge_by_hardware(3), SHARING_FALSE);
    cr_expect_eq(judge_by_hardware(1), SHARING_NONE);
}
