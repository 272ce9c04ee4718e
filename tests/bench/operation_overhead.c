/* What a daemon at its defaults adds to small operations and to a compile, beside perf; and what it says that it adds.
 */
#include <stdio.h>

#include "background.h"
#include "base/clock.h"
#include "operations.h"
#include "perf_tool.h"

enum {
    ROUNDS = 60,
    SETTLE_MS = 50,
    PERF_START_MS = 150,
    MEASURE_MS = 30,
    STATED_MS = 1000,
    WORK_COMPILE = OPERATION_COUNT,
    WORK_COUNT
};

enum {
    ARM_NOTHING,
    ARM_RINGSIDE,
    ARM_PERF,
    ARM_COUNT
};

#define STATED_FACTOR 2

/* The target is a share of what perf adds; 0 for none. */
static const struct {
    const char *name;
    double target;
} works[WORK_COUNT] = {{"mapping and unmapping code", 1},
                       {"creating and joining a thread", 0.5},
                       {"a 25 µs request over loopback", 0.2},
                       {"dlopen and dlclose", 1},
                       {"16 page faults"},
                       {"fork with exec"},
                       {"a round trip over pipes"},
                       {"a compile on each CPU"}};

struct trial {
    const struct bench *bench;
    const char *store, *perf_data;
    const char *const *compile;
    struct round current[WORK_COUNT];
    unsigned arms_done;
    GArray *rounds[WORK_COUNT];
};

static struct child *start_perf(const struct trial *trial) {
    g_auto(GStrv) line = perf_command(trial->bench,
                                      ARGS("record", "-a", "-g", "-F", "99", "--switch-events", "--no-buildid",
                                           "--no-bpf-event", "--synth=no", "-o", trial->perf_data),
                                      NULL);
    struct child *perf = child_start(AS_ARGS(line), NULL);
    g_usleep(PERF_START_MS * G_TIME_SPAN_MILLISECOND);
    return perf;
}

/* A recorder is on for about a second, which is too short for max-overhead to act. */
static int measure_arm(void *context, unsigned arm, struct round *round, GError **error) {
    (void)round;
    struct trial *trial = context;
    g_autoptr(child) recorder = arm == ARM_PERF ? start_perf(trial) : NULL;
    int r = arm == ARM_RINGSIDE ? background_daemon(trial->store, NULL, &recorder, error) : 0;
    g_usleep(SETTLE_MS * G_TIME_SPAN_MILLISECOND);
    /* The first compile has a new daemon read the compiler. */
    for (unsigned i = 0; i < 2; i++)
        r = r ?: command_time(trial->compile, &trial->current[WORK_COMPILE].arm[arm], error);
    double stall_factor = operation_stall_factor(2 * NS_PER_MS * MEASURE_MS);
    for (enum operation operation = 0; operation < OPERATION_COUNT; operation++)
        trial->current[operation].arm[arm] = stall_factor * operation_time(operation, MEASURE_MS * NS_PER_MS);
    if (r == 0 && recorder && !child_is_running(recorder))
        r = error_set(error, EIO, "the recorder ended: %s", recorder->err);
    background_stop(recorder);
    (void)remove(trial->perf_data);
    for (unsigned work = 0; trial->arms_done % ARM_COUNT == ARM_COUNT - 1 && work < WORK_COUNT; work++)
        g_array_append_val(trial->rounds[work], trial->current[work]);
    trial->arms_done++;
    return r;
}

static double added_by_ringside(const double *arm) {
    return 100 * (arm[ARM_RINGSIDE] / arm[ARM_NOTHING] - 1);
}

static double added_by_perf(const double *arm) {
    return 100 * (arm[ARM_PERF] / arm[ARM_NOTHING] - 1);
}

static double share_of_perf(const double *arm) {
    return ratio_of(added_by_ringside(arm), added_by_perf(arm));
}

static void report_work(const struct bench *bench, unsigned work, GArray *rounds) {
    g_array_remove_range(rounds, 0, bench->is_quick ? 0 : 1); /* the warm-up */
    struct estimate share = estimate_from_rounds(rounds, share_of_perf);
    struct row row = {works[work].name, estimate_format(estimate_from_rounds(rounds, added_by_ringside), "%"),
                      estimate_format(estimate_from_rounds(rounds, added_by_perf), "%")};
    if (works[work].target > 0)
        row = (struct row){row.work,
                           row.ours,
                           row.peer,
                           estimate_format(share, ""),
                           g_strdup_printf("ratio at most %g", works[work].target),
                           verdict_at_most(share, works[work].target)};
    report_add(bench->report, row);
}

/* Half of the time goes to the reference, in which the kernel does nothing for the recorder. */
static int report_stated(const struct trial *trial, enum operation operation, GError **error) {
    g_autoptr(child) daemon = NULL;
    g_autoptr(json_object) status = NULL;
    scratch_remove(trial->store);
    int r = background_daemon(trial->store, NULL, &daemon, error);
    int64_t start_ns = clock_now_ns();
    operation_time(operation, (trial->bench->is_quick ? MEASURE_MS : STATED_MS) * NS_PER_MS);
    double operation_ns = (double)(clock_now_ns() - start_ns) / 2;
    r = r ?: ringside_query(trial->store, ARGS("status"), &status, error);
    if (r != 0)
        return r;
    double kernel_ns = doc_double(json_find(json_member(status, "rows"), "check", "recording cost"), "kernel_ns");
    double stated = 100 * kernel_ns / (operation_ns - kernel_ns),
           measured = estimate_from_rounds(trial->rounds[operation], added_by_ringside).value;
    g_autofree char *work = g_strdup_printf("stated over measured cost: %s", works[operation].name);
    struct estimate ratio = estimate_exact(ratio_of(stated, measured));
    report_add(trial->bench->report,
               (struct row){work, estimate_format(ratio, ""),
                            .target = g_strdup_printf("within a factor of %d", STATED_FACTOR),
                            .verdict = verdict_at_most(estimate_exact(MAX(ratio.value, ratio_of(1, ratio.value))),
                                                       STATED_FACTOR)});
    return 0;
}

/* A daemon archives a binary once for each store. */
static int archive_compiler(const struct trial *trial, GError **error) {
    g_autoptr(child) daemon = NULL;
    double ms = 0;
    int r = background_daemon(trial->store, NULL, &daemon, error) ?: command_time(trial->compile, &ms, error);
    g_usleep(trial->bench->is_quick ? 0 : 2 * G_USEC_PER_SEC);
    background_stop(daemon);
    return r;
}

static int measure(const struct bench *bench, GError **error) {
    g_autofree char *store = bench_path(bench, "store"), *perf_data = bench_path(bench, "perf.data");
    const char *source = PROGRAM_SOURCES "/unusual.c";
    struct trial trial = {
        bench, store, perf_data,
        ARGS("sh", "-ec", "seq $(nproc) | xargs -P 0 -I X cc -O2 -D_GNU_SOURCE -c -o /dev/null \"$0\"", source)};
    for (unsigned work = 0; work < WORK_COUNT; work++)
        trial.rounds[work] = rounds_new();
    g_autoptr(GArray) unused = NULL;
    operations_begin();
    int r = archive_compiler(&trial, error)
                ?: bench_interleave(bench, ROUNDS, ARM_COUNT, measure_arm, &trial, &unused, error);
    for (unsigned work = 0; r == 0 && work < WORK_COUNT; work++)
        report_work(bench, work, trial.rounds[work]);
    for (enum operation operation = 0; r == 0 && operation < OPERATION_COUNT; operation++)
        r = operation == OPERATION_FAULTS ? 0 : report_stated(&trial, operation, error);
    operations_end();
    for (unsigned work = 0; work < WORK_COUNT; work++)
        g_array_unref(trial.rounds[work]);
    report_note(bench->report,
                "the time added, in %d shuffled rounds with every event recorded. The peer is `perf record -a -g -F 99 "
                "--switch-events`.",
                ROUNDS);
    return r;
}

const struct benchmark operation_overhead = {
    "operation-overhead", "time that recording adds to small operations", {"perf", "cc", "xargs"}, measure};
