/* The byte budget, measured on the real file system, and what gives way to it. */
#include <inttypes.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "fixture.h"
#include "format/dictionary_entry.h"
#include "store/run.h"
#include "writer/object_writer.h"
#include "writer/run_writer.h"

#define BUDGET (2 * MIB)
#define KEY "0123456789abcdef0123456789abcdef"

enum {
    CORES = 3
};

static struct recorder recorder;
static GRand *random_source;
static int64_t now_ns;

static void set_up(void) {
    scratch_enter();
    recorder = recorder_open(BUDGET);
    random_source = g_rand_new_with_seed(SEED);
    now_ns = START_NS;
}

static void tear_down(void) {
    recorder_close(&recorder);
    g_rand_free(random_source);
    scratch_leave();
}

TestSuite(retention, .init = set_up, .fini = tear_down);

static void restart(uint64_t budget) {
    recorder_close(&recorder);
    recorder = recorder_open(budget);
}

/* Writes some five incompressible bytes for each of `count` records. Samples lie in `object`, if it is given. */
static void fill(uint32_t cpu, enum ring_kind kind, int count, const char *object) {
    struct module module = {.kind = MODULE_FILE, .object = (char *)object};
    entry_hash(ENTRY_MODULE, &module.entry);
    const struct frame frame = {&module, 1};
    struct ring_writer *ring = recorder_begin(&recorder, cpu, kind, now_ns);
    for (int i = 0; i < count; i++) {
        struct record record = {RECORD_MIGRATE, now_ns, .migrate = {g_rand_int(random_source)}};
        if (kind == RING_SAMPLES)
            record =
                (struct record){RECORD_SAMPLE, now_ns,
                                .sample = {.period = g_rand_int(random_source), .frames = &frame, .frame_count = 1}};
        ring_writer_add(ring, &record);
    }
}

static void tick(void) {
    now_ns += NS_PER_S;
    store_writer_flush(recorder.writer, now_ns, true);
    uint64_t used = disk_usage("store");
    cr_assert_leq(used, BUDGET, "%lu bytes", (unsigned long)used);
    cr_assert_eq(store_writer_failure(recorder.writer), 0);
}

/* Enough samples to fill the budget twice. */
static void turn_over(const char *object) {
    for (int second = 0; second < 100; second++) {
        fill(0, RING_SAMPLES, 8000, object);
        tick();
    }
}

static int archive(const char *key, size_t size) {
    g_autofree uint32_t *noise = g_malloc(size);
    for (size_t i = 0; i < size / sizeof *noise; i++)
        noise[i] = g_rand_int(random_source);
    g_autoptr(object_writer) writer = NULL;
    int r = object_writer_new(recorder.store, recorder.retention, key, OBJECT_SYMBOLS, NULL, &writer);
    if (r == 0)
        r = object_writer_append(writer, noise, size);
    if (r == 0)
        r = object_writer_commit(writer);
    cr_assert_leq(disk_usage("store"), BUDGET);
    return r;
}

static int64_t archived_size(void) {
    auto_bytes struct bytes contents = {0};
    int r = object_read(recorder.store, KEY, OBJECT_SYMBOLS, &contents);
    return r < 0 ? r : (int64_t)contents.size;
}

Test(retention, the_budget_holds_after_every_write_and_is_used) {
    for (int second = 0; second < 200; second++) {
        for (uint32_t cpu = 0; cpu < CORES; cpu++)
            for (enum ring_kind kind = 0; kind < RING_COUNT; kind++)
                fill(cpu, kind, g_rand_int_range(random_source, 0, 1500), NULL);
        tick();
        if (second % 70 == 69)
            restart(BUDGET);
    }
    cr_assert_gt(disk_usage("store"), BUDGET * 3 / 4);
    struct readback samples = read_back(0, RING_SAMPLES);
    cr_assert(samples.start_ns > START_NS && samples.end_ns == now_ns && samples.bad_blocks + samples.lost == 0);
}

Test(retention, busy_and_idle_cores_cover_the_same_period) {
    for (int second = 0; second < 150; second++) {
        for (uint32_t cpu = 0; cpu < CORES; cpu++)
            fill(cpu, RING_SCHED, (int)(cpu * cpu * 1000), NULL);
        tick();
    }
    struct readback idle = read_back(0, RING_SCHED);
    cr_assert_gt(idle.start_ns, START_NS);
    for (uint32_t cpu = 1; cpu < CORES; cpu++) {
        struct readback busy = read_back(cpu, RING_SCHED);
        cr_assert(busy.start_ns == idle.start_ns && busy.end_ns == idle.end_ns);
    }
}

Test(retention, a_storm_of_switches_evicts_no_samples_or_summaries) {
    for (int second = 0; second < 100; second++) {
        fill(0, RING_SAMPLES, 500, NULL);
        fill(0, RING_SUMMARY, 200, NULL);
        fill(0, RING_SCHED, 15000, NULL);
        tick();
    }
    struct readback samples = read_back(0, RING_SAMPLES);
    cr_assert(samples.segments > 1 && samples.records[RECORD_SAMPLE] == 100 * 500);
    cr_assert_eq(read_back(0, RING_SUMMARY).start_ns, START_NS);
    cr_assert_gt(read_back(0, RING_SCHED).start_ns, START_NS + 50 * NS_PER_S);
}

Test(retention, a_smaller_budget_deletes_the_oldest_at_once) {
    turn_over(NULL);
    cr_assert_gt(disk_usage("store"), MIB);
    restart(MIB);
    cr_assert_leq(disk_usage("store"), MIB);
    cr_assert_eq(read_back(0, RING_SAMPLES).end_ns, now_ns);
}

Test(retention, an_object_stays_while_samples_refer_to_it) {
    cr_assert_eq(archive(KEY, 64), -ENOENT);
    fill(0, RING_SAMPLES, 1, KEY);
    cr_assert_eq(archive(KEY, 200 * KIB), 0);
    turn_over(KEY);
    cr_assert_eq(archived_size(), 200 * KIB);
    turn_over(NULL);
    cr_assert_eq(archived_size(), -ENOENT);
}

Test(retention, references_outlive_a_restart) {
    fill(0, RING_SAMPLES, 1, KEY);
    cr_assert_eq(archive(KEY, 200 * KIB), 0);
    turn_over(KEY);
    int64_t last_use_ns = now_ns;
    restart(BUDGET);
    for (bool referred_to = true; referred_to;) {
        cr_assert_eq(archived_size(), 200 * KIB);
        fill(0, RING_SAMPLES, 40000, NULL);
        tick();
        g_autoptr(GPtrArray) segments = segment_list(recorder.store, 0, RING_SAMPLES);
        referred_to = ((struct segment *)segments->pdata[0])->start_ns < last_use_ns;
    }
    cr_assert_eq(archived_size(), -ENOENT);
}

Test(retention, an_object_outlives_the_loss_of_a_list_that_refers_to_it) {
    fill(0, RING_SAMPLES, 1, KEY);
    cr_assert_eq(archive(KEY, 200 * KIB), 0);
    turn_over(KEY);
    restart(BUDGET);
    g_autoptr(GPtrArray) segments = segment_list(recorder.store, 0, RING_SAMPLES);
    for (unsigned i = 1; i < segments->len; i++) {
        g_autofree char *list =
            g_strdup_printf("store/objects/%010" PRIu64 ".refs", ((struct segment *)segments->pdata[i])->generation);
        cr_assert_eq(i % 2 ? unlink(list) : truncate(list, 10), 0);
    }
    restart(MIB);
    cr_assert_gt(read_back(0, RING_SAMPLES).start_ns, ((struct segment *)segments->pdata[0])->start_ns);
    cr_assert_eq(archived_size(), 200 * KIB);
}

Test(retention, writes_that_fail_evict_no_history) {
    fill(0, RING_SAMPLES, 8000, NULL);
    tick();
    struct rlimit allowed;
    cr_assert(getrlimit(RLIMIT_FSIZE, &allowed) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, allowed.rlim_max}), 0);
    for (int second = 0; second < 100; second++) {
        fill(0, RING_SAMPLES, 8000, KEY);
        store_writer_flush(recorder.writer, now_ns += NS_PER_S, true);
    }
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &allowed), 0);
    tick();
    struct readback samples = read_back(0, RING_SAMPLES);
    cr_assert(samples.records[RECORD_SAMPLE] == 8000 && samples.lost == 100 * 8000UL);
    g_autoptr(GPtrArray) lists = store_list_folder(recorder.store, STORE_OBJECTS);
    cr_assert_eq(lists->len, 0);
}

Test(retention, an_object_makes_room_for_itself_unless_it_is_too_large) {
    turn_over(KEY);
    fill(0, RING_SAMPLES, 1, KEY);
    int64_t start_ns = read_back(0, RING_SAMPLES).start_ns;
    cr_assert_eq(archive(KEY, BUDGET), -ENOSPC);
    cr_assert(archived_size() == -ENOENT && read_back(0, RING_SAMPLES).start_ns == start_ns);
    cr_assert_eq(archive(KEY, BUDGET / 4), 0);
    file_flip_byte("store/objects/" KEY ".symbols", 1000);
    cr_assert_eq(archived_size(), -EBADMSG);
}

Test(retention, no_history_goes_for_an_object_that_cannot_fit_beside_those_in_use) {
    const char *other = "fedcba9876543210fedcba9876543210";
    turn_over(KEY);
    fill(0, RING_SAMPLES, 1, KEY);
    cr_assert_eq(archive(KEY, BUDGET / 3), 0);
    fill(0, RING_SAMPLES, 1, other);
    int64_t start_ns = read_back(0, RING_SAMPLES).start_ns;
    cr_assert_eq(archive(other, BUDGET / 3), -ENOSPC);
    cr_assert_eq(read_back(0, RING_SAMPLES).start_ns, start_ns);
}

Test(retention, an_object_never_evicts_the_only_samples) {
    const char *other = "fedcba9876543210fedcba9876543210";
    fill(0, RING_SAMPLES, 1, KEY);
    cr_assert_eq(archive(KEY, BUDGET / 3), 0);
    tick();
    restart(BUDGET);
    fill(0, RING_SAMPLES, 1, other);
    cr_assert_eq(archive(other, BUDGET / 3), -ENOSPC);
    cr_assert_eq(read_back(0, RING_SAMPLES).records[RECORD_SAMPLE], 1);
    tick();
    cr_assert_eq(archive(other, BUDGET / 3), 0);
}

Test(retention, old_runs_go_and_their_ids_are_not_reused) {
    g_autoptr(json_object) doc = json_tokener_parse("{\"name\": \"nightly\"}");
    for (int i = 0; i < 100; i++) {
        struct run run = {.id = retention_next_run(recorder.retention), .doc = doc, .start_ns = 1, .end_ns = 2};
        cr_assert_eq(run_write(recorder.retention, &run), 0);
    }
    restart(BUDGET);
    g_autoptr(run) run = NULL;
    cr_assert_eq(run_read(recorder.store, 1, &run), -ENOENT);
    cr_assert(run_read(recorder.store, 100, &run) == 0 && run->end_ns == 2 && json_object_equal(run->doc, doc));
    cr_assert_eq(retention_next_run(recorder.retention), 101);
}
