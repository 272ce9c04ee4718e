#include "cli/record/compare_rounds.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "cli/common/log.h"
#include "cli/record/run_session.h"
#include "wire/control.h"

/* Without --max-repeat, the most time that added rounds may take in total. */
#define ADDED_TIME_MAX_NS (3600 * NS_PER_S)
enum {
    DEFAULT_REPEAT = 10,
    DEFAULT_MAX_REPEAT = 200,
    DEFAULT_WARMUP = 1
};

static const char *const side_names[] = {"base", "candidate"};

struct rounds {
    const struct options *options;
    struct comparison_rules rules;
    struct run_session *sides[SIDE_COUNT];
    uint64_t repeat, max_repeat;
    unsigned first; /* the side that the last round started with */
};

static void rounds_clear(struct rounds *rounds) {
    run_session_free(rounds->sides[CANDIDATE]);
    run_session_free(rounds->sides[BASE]);
}

static int init_repeat_counts(struct rounds *rounds, GError **error) {
    const struct record_options *flags = &rounds->options->record;
    if (flags->max_repeat && !rounds->rules.is_gate)
        return error_set(error, ERROR_USAGE, "--max-repeat goes with --fail-above");
    rounds->max_repeat = flags->max_repeat ?: rounds->rules.is_gate ? DEFAULT_MAX_REPEAT : DEFAULT_REPEAT;
    rounds->repeat = flags->repeat ?: MIN(rounds->max_repeat, DEFAULT_REPEAT);
    if (flags->max_repeat && rounds->max_repeat < rounds->repeat)
        return error_set(error, ERROR_USAGE, "--max-repeat is less than --repeat");
    if (!rounds->rules.is_gate || rounds->max_repeat < rounds->repeat)
        rounds->max_repeat = rounds->repeat;
    return 0;
}

/* The round count at which the gate is next checked: about 1.5 times `repeat`, and even, so that each side has run
 * first equally often. */
static uint64_t next_check_at(const struct rounds *rounds, uint64_t repeat) {
    return MIN((repeat * 3 / 2 + 2) & ~UINT64_C(1), rounds->max_repeat);
}

static int64_t count_checks(const struct rounds *rounds) {
    int64_t checks = 1;
    for (uint64_t repeat = rounds->repeat; repeat < rounds->max_repeat; repeat = next_check_at(rounds, repeat))
        checks++;
    return checks;
}

static int begin_side(struct rounds *rounds, unsigned side, const char *const *command, const char *pairing,
                      GError **error) {
    const char *prefix = rounds->options->record.name;
    int r = run_session_new(rounds->options, command, rounds->repeat, DEFAULT_WARMUP, &rounds->sides[side], error);
    if (r != 0)
        return r;
    struct run_session *session = rounds->sides[side];
    g_autofree char *name = g_strconcat(prefix ?: "", prefix ? "-" : "", side_names[side], NULL);
    doc_set_string(session->begin, "name", name);
    doc_set_string(session->begin, "pairing", pairing);
    doc_set_int(session->begin, "looks", count_checks(rounds));
    session->spawn.prints_to_stderr = true;
    return run_session_begin(session, error);
}

/* Each round runs both commands. Half of the rounds start with each side, to cancel order effects. */
static int run_rounds(struct rounds *rounds, GError **error) {
    struct run_session *const *sides = rounds->sides;
    int r = 0;
    while (r == 0 && run_session_has_next(sides[BASE]) && run_session_has_next(sides[CANDIDATE])) {
        bool completes_pair = sides[BASE]->done >= sides[BASE]->warmup && (sides[BASE]->done - sides[BASE]->warmup) % 2;
        unsigned first = rounds->first = completes_pair ? !rounds->first : (unsigned)g_random_boolean();
        r = run_session_step(sides[first], error);
        if (r == 0 && !sides[first]->status && !sides[first]->stop_signal)
            r = run_session_step(sides[!first], error);
    }
    return r;
}

static struct measurements *measure_so_far(const struct rounds *rounds, unsigned side) {
    struct request request = request_of_run(rounds->options->request.store, rounds->sides[side]->run);
    request.selection.phase = rounds->options->request.selection.phase;
    struct measurements *measurements = NULL;
    measurements_read(&request, true, &measurements, NULL);
    return measurements;
}

/* Whether the gate is undecided, and more rounds may decide it. */
static bool needs_more(const struct rounds *rounds) {
    for (unsigned side = 0; side < SIDE_COUNT; side++)
        if (rounds->sides[side]->status || rounds->sides[side]->stop_signal || rounds->sides[side]->has_bad_results)
            return false;
    g_autoptr(json_object) flush = control_request("flush");
    if (rounds->repeat == rounds->max_repeat || daemon_client_call(rounds->sides[BASE]->client, flush, NULL) < 0)
        return false;
    g_autoptr(measurements) base = measure_so_far(rounds, BASE);
    g_autoptr(measurements) candidate = measure_so_far(rounds, CANDIDATE);
    if (!base || !candidate)
        return false;
    struct comparison_rules rules = rounds->rules;
    rules.is_interim = true;
    g_autoptr(answer) answer = answer_new();
    return comparison_make(base, candidate, rules, answer);
}

static int run_until_decided(struct rounds *rounds, GError **error) {
    int64_t start_ns = clock_now_ns();
    int r = run_rounds(rounds, error);
    int64_t deadline_ns = rounds->options->record.max_repeat ? INT64_MAX : clock_now_ns() + ADDED_TIME_MAX_NS;
    while (r == 0 && needs_more(rounds)) {
        uint64_t repeat = next_check_at(rounds, rounds->repeat);
        int64_t round_ns = (clock_now_ns() - start_ns) / (int64_t)MAX(rounds->sides[BASE]->done, 1);
        int64_t more_ns = round_ns * (int64_t)(repeat - rounds->repeat);
        g_autofree char *time = format_duration(more_ns);
        if (more_ns > deadline_ns - clock_now_ns()) {
            log_message("the gate is undecided, and more rounds would take over an hour; --max-repeat allows that");
            break;
        }
        log_message("the gate is undecided after %" PRIu64 " rounds; going on to %" PRIu64 ", which takes about %s",
                    rounds->repeat, repeat, time);
        for (unsigned side = 0; side < SIDE_COUNT; side++)
            rounds->sides[side]->extra_repeat += repeat - rounds->repeat;
        rounds->repeat = repeat;
        r = run_rounds(rounds, error);
    }
    return r;
}

static int end_sides(struct run_session *const *sides, GError **error) {
    bool cut_short = run_session_has_next(sides[BASE]) || run_session_has_next(sides[CANDIDATE]);
    int r = run_session_end(sides[BASE], cut_short, error) ?: run_session_end(sides[CANDIDATE], cut_short, error);
    /* The base disconnects last: its client may have started the daemon, and then waits for it to exit. */
    for (unsigned side = SIDE_COUNT; r == 0 && side-- > 0;)
        run_session_summarize(sides[side]);
    return r;
}

/* Returns an exit status if a signal stopped the command. */
static int check_outcome(const struct run_session *side, const char *name, GError **error) {
    if (side->start_failure)
        return error_set(error, ENOEXEC, "%s", side->start_failure->message);
    if (side->stop_signal > 0)
        log_message("stopped; what was measured is in run %u and the other side's run", side->run);
    if (side->stop_signal > 0)
        return EXIT_SIGNAL_BASE + side->stop_signal;
    return side->status
               ? error_set(error, ECHILD, "the %s's command exited with %d, so nothing was compared; it is run %u",
                           name, side->status, side->run)
               : 0;
}

int compare_rounds_record(const struct options *options, struct comparison_rules rules,
                          const char *const *const *commands, uint32_t *ret_runs, bool *ret_bad_results,
                          GError **error) {
    __attribute__((cleanup(rounds_clear))) struct rounds rounds = {options, rules};
    g_autofree char *pairing = g_uuid_string_random();
    int r = init_repeat_counts(&rounds, error);
    for (unsigned side = 0; r == 0 && side < SIDE_COUNT; side++)
        r = begin_side(&rounds, side, commands[side], pairing, error);
    if (r == 0)
        r = run_until_decided(&rounds, error) ?: end_sides(rounds.sides, error);
    for (unsigned side = 0; r == 0 && side < SIDE_COUNT; side++)
        r = check_outcome(rounds.sides[side], side_names[side], error);
    for (unsigned side = 0; r == 0 && side < SIDE_COUNT; side++) {
        const struct run_session *session = rounds.sides[side];
        ret_runs[side] = session->run;
        *ret_bad_results |= session->has_bad_results || (session->has_stale_results && !rules.is_gate);
    }
    return r;
}
