/* How much room rollups take, and whether a year of them answers as fast as a minute of raw data. */
#include "bench.h"
#include "rollup/rollup_codec.h"
#include "rollup/rollup_reduce.h"
#include "simulator/script.h"
#include "simulator/simulator.h"
#include "store/rollup_files.h"
#include "support/seeded_profile.h"

enum {
    STACKS = 20000,
    EVENTS_PER_S = 1000, /* of each CPU */
    SAMPLES_PER_MINUTE = 99 * 60,
    TARGET_MB = 256
};

/* A simulated minute of scheduler events, and its rollup. */
static int simulate_minute(const struct bench *bench, unsigned cpus, const char *path, struct rollup_set **ret_set,
                           GError **error) {
    auto_simulation_result struct simulation_result result = {0};
    struct simulation simulation = {cpus, cpus * 16, EVENTS_PER_S,
                                    .events = (uint64_t)cpus * EVENTS_PER_S * (bench->is_quick ? 1 : 60)};
    g_auto(GStrv) compact = ringside_command(path, ARGS("compact"), NULL);
    g_autoptr(store) store = NULL;
    int r = simulate(simulation, path, &result, error);
    r = r ?: command_run(AS_ARGS(compact), NULL, error) ?: store_open(path, &store, error);
    if (r != 0)
        return r;
    auto_rollup_index struct rollup_index index = rollup_index_read(store);
    r = -ENOENT;
    FOR_EACH_ROLLUP_FILE (file, &index, TIER_MINUTE) {
        g_autofree char *name = rollup_file_name(*file);
        r = r == 0 ? 0 : rollup_set_read(store, name, 0, INT64_MAX, ret_set);
    }
    g_autofree char *rollups = g_build_filename(path, STORE_ROLLUPS, NULL);
    return r != 0 ? error_set(error, -r, "compaction made no rollup")
                  : command_run(ARGS("rm", "-r", rollups), NULL, error);
}

/* Adds a rollup with that scheduling, each sum changed by up to a fifth so that no two compress alike, and a profile.
 */
static void add_rollup(GRand *random, const struct rollup_set *sched, unsigned samples, struct rollup_limits limits,
                       struct rollup_set *to) {
    g_autoptr(rollup_set) scratch = rollup_set_new();
    struct rollup *rollup =
        rollup_new(scratch, to->rollups->len * NS_PER_MINUTE, (to->rollups->len + 1) * NS_PER_MINUTE);
    auto_name_copier struct name_copier copier = name_copier_new(sched, scratch);
    for (enum table_kind kind = TABLE_SCHED; kind < TABLE_SLEEPERS; kind++) {
        rollup_merge_table(rollup, sched->rollups->pdata[0], kind, &copier);
        GArray *cells = rollup->tables[kind].cells;
        for (unsigned i = 0; cells && i < cells->len; i++) {
            int64_t *value = &g_array_index(cells, int64_t, i);
            if (table_schemas[kind].types[i % table_schemas[kind].columns] >= CELL_COUNT)
                *value = llround((double)*value * g_rand_double_range(random, 0.8, 1.2));
        }
    }
    seeded_profile_add(random, 1, STACKS, samples, rollup);
    rollup_reduce(rollup, limits, to);
}

static double encoded_size(const struct rollup_set *set) {
    auto_bytes struct bytes contents = {0};
    return rollup_set_encode(set, &contents) == 0 ? (double)contents.size : (double)INFINITY;
}

static void report_capacity(const struct bench *bench, const char *work, double count, const char *unit,
                            double target) {
    struct estimate estimate = estimate_exact(count);
    report_add(bench->report,
               (struct row){work, estimate_format(estimate, unit), .target = g_strdup_printf("at least %g", target),
                            .verdict = verdict_at_least(estimate, target)});
}

static int measure_sizes(const struct bench *bench, GRand *random, GError **error) {
    g_autofree char *path = bench_path(bench, "sized");
    g_autoptr(rollup_set) sched = NULL, minutes = rollup_set_new(), hours = rollup_set_new(), run = rollup_set_new();
    int r = simulate_minute(bench, 64, path, &sched, error);
    if (r != 0)
        return r;
    const uint64_t budget = STORE_DEFAULT_MAX_SIZE;
    for (int i = 0; i < (bench->is_quick ? 1 : 60); i++)
        add_rollup(random, sched, 64 * SAMPLES_PER_MINUTE, rollup_limits_of_history(budget), minutes);
    for (int i = 0; i < (bench->is_quick ? 1 : 24); i++)
        add_rollup(random, sched, 640 * SAMPLES_PER_MINUTE, rollup_limits_of_history(budget), hours);
    add_rollup(random, sched, 640 * SAMPLES_PER_MINUTE, rollup_limits_of_run(budget), run);
    report_capacity(bench, "minutes that 2 GiB keeps of 64 CPUs",
                    (double)rollup_tier_cap(TIER_MINUTE, budget) / encoded_size(minutes) / 24, " days", 7);
    report_capacity(bench, "hours that it keeps", (double)rollup_tier_cap(TIER_HOUR, budget) / encoded_size(hours),
                    " days", 365);
    report_capacity(bench, "summaries of runs that it keeps", 0.08 * (double)budget / (encoded_size(run) + 16384),
                    " runs", 365);
    return 0;
}

/* Fills the files of a tier from `from_ns` to `to_ns` with copies of a rollup. */
static int write_tier(const char *store, const struct rollup_set *one, enum rollup_tier tier, int64_t from_ns,
                      int64_t to_ns, GError **error) {
    int64_t step_ns = rollup_step_ns(tier), file_ns = rollup_step_ns(MIN(tier + 1, TIER_MONTH));
    for (int64_t start_ns = step_floor(from_ns, file_ns); start_ns < to_ns; start_ns += file_ns) {
        g_autoptr(rollup_set) set = rollup_set_new();
        auto_name_copier struct name_copier copier = name_copier_new(one, set);
        for (int64_t at_ns = start_ns; at_ns < start_ns + file_ns; at_ns += step_ns)
            rollup_merge(rollup_new(set, at_ns, at_ns + step_ns), one->rollups->pdata[0], &copier);
        g_autofree char *name = rollup_file_name((struct rollup_file){tier, start_ns, start_ns + file_ns});
        g_autofree char *path = g_build_filename(store, name, NULL);
        auto_bytes struct bytes contents = {0};
        if (rollup_set_encode(set, &contents) != 0)
            return error_set(error, EFBIG, "%s is too large", name);
        if (!g_file_set_contents_full(path, (char *)contents.data, (gssize)contents.size, 0, 0600, error))
            return -EIO;
    }
    return 0;
}

/* A year that ends at `end_ns`. The finer tiers have only the files that the ends of a week or a year need. */
static int write_year(const char *store, const struct rollup_set *one, int64_t end_ns, GError **error) {
    script_finish(script_new(store, "0", SIMULATION_START_NS));
    g_autofree char *folder = g_build_filename(store, STORE_ROLLUPS, NULL);
    int r = command_run(ARGS("mkdir", folder), NULL, error)
                ?: write_tier(store, one, TIER_MONTH, end_ns - 366 * NS_PER_DAY, end_ns, error);
    for (const int *days = (const int[]){365, 7, 0, -1}; r == 0 && *days >= 0; days++)
        for (enum rollup_tier tier = 0; r == 0 && tier < TIER_MONTH; tier++)
            r = write_tier(store, one, tier, end_ns - *days * NS_PER_DAY, end_ns - *days * NS_PER_DAY + 1, error);
    return r;
}

/* A minute of samples, all of one stack, which is the fastest case for raw data. */
static void simulate_samples(const struct bench *bench, const char *path, unsigned cpus) {
    g_autofree char *list = g_strdup_printf("0-%u", cpus - 1);
    struct script *script = script_new(path, list, SIMULATION_START_NS);
    script_set_period(script, SEEDED_SAMPLE_NS);
    for (unsigned cpu = 0; cpu < cpus; cpu++)
        script_compute(script_spawn(script, path_workload("quarters"), cpu), (bench->is_quick ? 1 : 60) * NS_PER_S,
                       STACK("main", "decode"));
    script_finish(script);
}

static int race(const struct bench *bench, const char *work, const char *const *query, const char *year, int64_t end_ns,
                int days, const char *minute, GError **error) {
    g_autofree char *since = g_strdup_printf("@%" G_GINT64_FORMAT, (end_ns - days * NS_PER_DAY) / NS_PER_S),
                    *until = g_strdup_printf("@%" G_GINT64_FORMAT, end_ns / NS_PER_S),
                    *memory_file = bench_path(bench, "memory"), *memory = NULL;
    g_auto(GStrv) flags = command_join(query, ARGS("--since", since, "--until", until), NULL),
                  ours = ringside_command(year, AS_ARGS(flags), NULL), raw = ringside_command(minute, query, NULL),
                  timed = command_join(ARGS("time", "-f", "%M", "-o", memory_file), AS_ARGS(ours), NULL);
    g_autoptr(GArray) rounds = NULL;
    g_autoptr(json_object) answer = NULL;
    double peak_kib = 0;
    int r = ringside_query(year, AS_ARGS(flags), &answer, error);
    if (r == 0 && (doc_int(doc_get(answer, "window"), "duration_ns") != days * NS_PER_DAY ||
                   doc_length(doc_get(doc_get(answer, "quality"), "gaps")) || !doc_length(doc_get(answer, "rows"))))
        r = error_set(error, EBADMSG, "%s: the answer is not of all that time", work);
    r = r ?: bench_race_for(bench, 5, AS_ARGS(ours), AS_ARGS(raw), &rounds, error);
    r = r ?: command_run(AS_ARGS(timed), NULL, error);
    r = r
            ?: g_file_get_contents(memory_file, &memory, NULL, error)
               ? text_find_number(memory, "(\\d+)", &peak_kib, error)
               : -EIO;
    if (r != 0)
        return r;
    struct estimate ratio = estimate_from_rounds(rounds, statistic_ratio);
    double peak_mb = peak_kib * 1024 / 1e6;
    report_add(bench->report, (struct row){work, estimate_format(estimate_from_rounds(rounds, statistic_first), " ms"),
                                           estimate_format(estimate_from_rounds(rounds, statistic_second), " ms"),
                                           estimate_format(ratio, ""),
                                           g_strdup_printf("at most 1, and %d MB (took %.0f)", TARGET_MB, peak_mb),
                                           peak_mb > TARGET_MB ? VERDICT_MISSED : verdict_at_most(ratio, 1)});
    return 0;
}

static int measure(const struct bench *bench, GError **error) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree char *switches = bench_path(bench, "switches"), *samples = bench_path(bench, "samples"),
                    *year = bench_path(bench, "year");
    g_autoptr(rollup_set) sched = NULL, one = rollup_set_new();
    unsigned cpus = bench->is_quick ? 4 : 256;
    int r = measure_sizes(bench, random, error) ?: simulate_minute(bench, cpus, switches, &sched, error);
    if (r != 0)
        return r;
    simulate_samples(bench, samples, cpus);
    add_rollup(random, sched, cpus * SAMPLES_PER_MINUTE, rollup_limits_of_history(STORE_DEFAULT_MAX_SIZE), one);
    int64_t end_ns = step_floor(SIMULATION_WALL_OFFSET_NS - 40 * NS_PER_DAY, NS_PER_MINUTE);
    const char *const *by_process = ARGS("sched", "--by", "process");
    r = write_year(year, one, end_ns, error);
    r = r ?: race(bench, "top, a week", ARGS("top"), year, end_ns, 7, samples, error);
    r = r ?: race(bench, "top, a year", ARGS("top"), year, end_ns, 365, samples, error);
    r = r ?: race(bench, "sched by process, a week", by_process, year, end_ns, 7, switches, error);
    r = r ?: race(bench, "sched by process, a year", by_process, year, end_ns, 365, switches, error);
    report_note(bench->report, "The peer is the same query over one minute of raw data.");
    return r;
}

const struct benchmark history_scale = {
    "history-scale", "the size of rollups, and the time to query a year of them", {"time"}, .measure = measure};
