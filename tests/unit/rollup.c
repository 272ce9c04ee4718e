/* Rollups: what reducing them keeps, their files, and what gives way to them in the budget. */
#include "base/histogram.h"
#include "fixture.h"
#include "rollup/rollup_codec.h"
#include "rollup/rollup_reduce.h"
#include "support/seeded_profile.h"
#include "writer/run_writer.h"
#include <math.h>

TestSuite(rollup, .init = scratch_enter, .fini = scratch_leave, .timeout = 120);

static void add_to(GHashTable *sums, const char *kind, const char *name, int64_t ns) {
    char *key = g_strconcat(kind, name, NULL);
    g_hash_table_replace(sums, key, GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(sums, key)) + (size_t)ns));
}

/* The time of each process, and the self and total time of each function. */
static GHashTable *sums_of(const struct rollup *rollup) {
    GHashTable *sums = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH_ROLLUP_ROW (rollup_stack, stack, rollup) {
        g_autofree char *pid = g_strdup_printf("%d", (int)rollup_task(rollup->set, stack->task).pid);
        g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
        add_to(sums, "process ", pid, stack->weight_ns);
        for (int64_t node = stack->node; node; node = rollup_node(rollup->set, node).parent) {
            const char *name = rollup_string(
                rollup->set, rollup_location(rollup->set, rollup_node(rollup->set, node).location).function);
            if (node == stack->node)
                add_to(sums, "self ", name, stack->weight_ns);
            if (g_hash_table_add(seen, (char *)name))
                add_to(sums, "total ", name, stack->weight_ns);
        }
    }
    return sums;
}

static struct rollup_set *decoded(const struct rollup_set *set) {
    auto_bytes struct bytes contents = {0};
    struct rollup_set *copy = NULL;
    cr_assert_eq(rollup_set_encode(set, &contents), 0);
    struct recorder recorder = recorder_open(MIB);
    file_write("store/file", contents.data, contents.size);
    cr_assert_eq(rollup_set_read(recorder.store, "file", 0, INT64_MAX, &copy), 0);
    recorder_close(&recorder);
    return copy;
}

Test(rollup, processes_and_large_functions_keep_their_time) {
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (uint32_t program = 1; program <= 8; program++) {
        g_autoptr(rollup_set) raw = rollup_set_new(), reduced = rollup_set_new();
        unsigned samples = program % 2 ? 380000 : 12000, checked = 0;
        struct rollup *minute = rollup_new(raw, 0, NS_PER_MINUTE);
        seeded_profile_add(random, program, 1000 * (1 + program % 11), samples, minute);
        rollup_reduce(minute, rollup_limits_of_history(STORE_DEFAULT_MAX_SIZE), reduced);
        g_autoptr(rollup_set) read = decoded(reduced);
        const struct rollup *kept = read->rollups->pdata[0];
        cr_expect_lt(table_length(&kept->tables[TABLE_STACKS], TABLE_STACKS), 1300);
        g_autoptr(GHashTable) truth = sums_of(minute), sums = sums_of(kept);
        GHashTableIter all;
        g_hash_table_iter_init(&all, truth);
        for (void *key = NULL, *value = NULL; g_hash_table_iter_next(&all, &key, &value);) {
            double ns = (double)GPOINTER_TO_SIZE(value), got = (double)GPOINTER_TO_SIZE(g_hash_table_lookup(sums, key));
            bool is_process = g_str_has_prefix(key, "process");
            if (!is_process && ns < 0.01 * samples * SEEDED_SAMPLE_NS)
                continue;
            checked++;
            cr_expect_leq(fabs(got / ns - 1), is_process ? 0.001 : 0.02, "%u: %s: %g for %g", program, (char *)key, got,
                          ns);
        }
        cr_expect_gt(checked, 50);
    }
}

Test(rollup, a_wait_with_many_wakers_keeps_its_stack) {
    g_autoptr(rollup_set) raw = rollup_set_new(), reduced = rollup_set_new();
    struct rollup *minute = rollup_new(raw, 0, NS_PER_MINUTE);
    int64_t server = ROLLUP_NAME(raw, &(struct rollup_task){.pid = 1}), node = seeded_stack(raw, 1, 1), ns = 0;
    for (int64_t pid = 2; pid < 1002; pid++)
        ROLLUP_ADD(minute, &(struct rollup_wait){server, node, 0, WAKER_TASK,
                                                 ROLLUP_NAME(raw, &(struct rollup_task){.pid = pid}), 16, NS_PER_MS});
    const struct rollup *kept = rollup_reduce(minute, (struct rollup_limits){10, 10, 10}, reduced);
    FOR_EACH_ROLLUP_ROW (rollup_wait, wait, kept)
        ns += wait->node && wait->waker_kind == WAKER_TASK ? wait->ns : 0;
    cr_expect_eq(ns, NS_PER_S);
    cr_expect_eq(table_length(&kept->tables[TABLE_WAITS], TABLE_WAITS), 11);
}

Test(rollup, any_number_survives_the_file) {
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    g_autoptr(rollup_set) set = rollup_set_new();
    for (int i = 0; i < 40; i++) {
        struct rollup *rollup = rollup_new(set, i * NS_PER_MINUTE, (i + 1) * NS_PER_MINUTE);
        for (int row = 0; row <= i; row++)
            ROLLUP_ADD(rollup,
                       &(struct rollup_cpu){(int64_t)random_number(random), (int64_t)(random_number(random) >> 1),
                                            (int64_t)(random_number(random) >> 40 << i), row});
    }
    g_autoptr(rollup_set) read = decoded(set);
    cr_assert_eq(read->rollups->len, set->rollups->len);
    for (unsigned i = 0; i < set->rollups->len; i++) {
        const GArray *before = ((struct rollup *)set->rollups->pdata[i])->tables[TABLE_CPUS].cells,
                     *after = ((struct rollup *)read->rollups->pdata[i])->tables[TABLE_CPUS].cells;
        cr_assert_eq(before->len, after->len);
        cr_expect_eq(memcmp(before->data, after->data, before->len * sizeof(int64_t)), 0);
    }
}

static int put(struct recorder *recorder, struct derived_file file, size_t size) {
    int r = retention_begin_derived(recorder->retention, file, size);
    if (r != 0)
        return r;
    g_autofree char *name = derived_file_name(file), *path = g_strconcat("store/", name, OBJECT_SCRATCH_SUFFIX, NULL),
                    *contents = g_malloc0(size);
    file_write(path, contents, size);
    return retention_end_derived(recorder->retention, file, size, true);
}

static bool exists(char *name) {
    g_autofree char *owned = name, *path = g_strconcat("store/", owned, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

Test(rollup, runs_are_thinned_and_then_deleted_unless_kept) {
    const uint64_t budget = 8 * MIB;
    struct recorder recorder = recorder_open(budget);
    cr_assert_eq(store_make_folder(recorder.store, STORE_ROLLUPS), 0);
    for (uint32_t i = 1; i <= 80; i++) {
        g_autoptr(json_object) doc = json_object_new_object();
        struct run run = {retention_next_run(recorder.retention), doc, .start_ns = START_NS, .end_ns = START_NS + 1};
        cr_assert_eq(run_write(recorder.retention, &run), 0);
        cr_assert_eq(put(&recorder, (struct derived_file){DERIVED_SUMMARY, i}, 8 * KIB), 0);
        cr_assert_eq(put(&recorder, (struct derived_file){DERIVED_BUNDLE, i}, 400 * KIB), 0);
        struct rollup_file minute = {TIER_MINUTE, i * NS_PER_MINUTE, (i + 1) * NS_PER_MINUTE};
        cr_assert_eq(put(&recorder, (struct derived_file){DERIVED_ROLLUPS, .rollups = minute}, 100 * KIB), 0);
        cr_assert(i != 2 || retention_keep_run(recorder.retention, i, 0) == 0);
        cr_assert_leq(disk_usage("store"), budget);
        if (i % 30 == 0) {
            recorder_close(&recorder);
            recorder = recorder_open(budget);
        }
    }
    cr_expect(exists(store_bundle_name(2)) && exists(store_run_name(2)) && exists(store_bundle_name(80)));
    cr_expect(!exists(store_bundle_name(60)) && exists(store_summary_name(60)) && exists(store_run_name(60)));
    cr_expect(!exists(store_run_name(3)) && !exists(store_summary_name(3)));
    cr_expect_not(exists(rollup_file_name((struct rollup_file){TIER_MINUTE, NS_PER_MINUTE, 2 * NS_PER_MINUTE})));
    cr_expect_eq(retention_keep_run(recorder.retention, 60, 2 * MIB), -ENOSPC);
    cr_expect_not(exists(store_kept_name(60)));
    recorder_close(&recorder);
}

static void add_histogram(const struct rollup *rollup, struct histogram *sum) {
    FOR_EACH_ROLLUP_ROW (rollup_latency, row, rollup)
        histogram_add_span(sum, (uint64_t)row->span, (uint64_t)row->count);
}

/* Wake-ups of a few microseconds, and waits behind other tasks: few in most minutes, and many in some. */
static void add_delays(GRand *random, uint32_t kind, struct rollup *minute) {
    bool is_busy = g_rand_int_range(random, 0, 10) == 0;
    double slow_share = is_busy ? 0.03 * (kind % 7) : 0.003 * (kind % 4), scale = g_rand_double_range(random, 0.7, 1.4);
    for (int i = g_rand_int_range(random, 1, 30 << kind % 9); i > 0; i--) {
        double normal = sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * G_PI * g_rand_double(random));
        double ns = g_rand_double(random) < slow_share ? 3e6 * g_rand_double(random)
                                                       : 4e3 * scale * exp(normal * (0.2 + 0.3 * (kind % 5)));
        ROLLUP_ADD(minute, &(struct rollup_latency){.span = histogram_bucket(llround(ns)), .count = 1});
    }
}

static void expect_percentiles(const struct histogram *kept, const struct histogram *truth, double error) {
    cr_expect_eq(kept->count, truth->count);
    for (const double *share = (const double[]){0.5, 0.9, 0.99, 0}; *share > 0; share++) {
        double value = (double)histogram_percentile(kept, *share), rank_error = error / 5 * (1 - *share);
        cr_expect(value >= (1 - error) * (double)histogram_percentile(truth, *share - rank_error) &&
                      value <= (1 + error) * (double)histogram_percentile(truth, *share + rank_error),
                  "at %g: %g, not %" G_GINT64_FORMAT, *share, value, histogram_percentile(truth, *share));
    }
}

Test(rollup, percentiles_survive_merging) {
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    struct rollup_limits limits = rollup_limits_of_history(STORE_DEFAULT_MAX_SIZE);
    for (uint32_t kind = 0; kind < 60; kind++) {
        g_autoptr(rollup_set) set = rollup_set_new(), reduced = rollup_set_new();
        struct rollup *hour = rollup_new(reduced, 0, NS_PER_HOUR);
        struct histogram truth = {.max = INT64_MAX}, minutes = truth, summed = truth;
        for (int i = 0; i < 60; i++) {
            struct rollup *minute = rollup_new(set, 0, NS_PER_MINUTE);
            struct histogram own = {.max = INT64_MAX}, kept = own;
            add_delays(random, kind, minute);
            const struct rollup *small = rollup_reduce(minute, limits, reduced);
            add_histogram(minute, &own);
            add_histogram(small, &kept);
            expect_percentiles(&kept, &own, 0);
            add_histogram(minute, &truth);
            FOR_EACH_ROLLUP_ROW (rollup_latency, row, small)
                ROLLUP_ADD(hour, row);
        }
        add_histogram(hour, &minutes);
        expect_percentiles(&minutes, &truth, 0.07);
        add_histogram(rollup_reduce(hour, limits, set), &summed);
        expect_percentiles(&summed, &minutes, 0);
    }
}
