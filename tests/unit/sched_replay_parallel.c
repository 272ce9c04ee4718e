/* Reading a shard in chunks gives what reading it in one go does. */
#include "query/sched/sched_replay_parallel.h"

#include <inttypes.h>
#include <stdio.h>

#include "fixture.h"
#include "format/dictionary_entry.h"
#include "query/plan/plan_open.h"

enum {
    THREADS = 40,
    NAMES = 2,
    BLOCKS = 60,
    STORES = 12
};

TestSuite(sched_replay_parallel, .init = scratch_enter, .fini = scratch_leave);

struct cast {
    GRand *random;
    struct task_info tasks[THREADS * NAMES];
};

static unsigned below(struct cast *cast, unsigned limit) {
    return (unsigned)g_rand_int_range(cast->random, 0, (gint32)limit);
}

/* A few are busy, and the others are met once in many blocks. */
static const struct task_info *any_task(struct cast *cast) {
    return below(cast, 10) ? &cast->tasks[below(cast, below(cast, 30) ? 4 * NAMES : THREADS * NAMES)] : NULL;
}

/* The records need not make sense together, since both readings must agree on any. */
static struct record any_record(struct cast *cast, int64_t time_ns) {
    static const enum record_type types[] = {RECORD_SWITCH,  RECORD_SWITCH, RECORD_SWITCH,
                                             RECORD_WAKEUP,  RECORD_WAKEUP, RECORD_RUNNING,
                                             RECORD_OFF_CPU, RECORD_LEFT,   RECORD_MIGRATE};
    struct record record = {types[below(cast, G_N_ELEMENTS(types))], time_ns, .task = any_task(cast)};
    struct offcpu_times history = {below(cast, 1U << below(cast, 26)), below(cast, 1U << below(cast, 20))};
    if (record.type == RECORD_SWITCH) {
        record.context_switch.state = below(cast, STATE_THROTTLED + 1);
        record.context_switch.voluntary = below(cast, 2);
        record.context_switch.next = any_task(cast);
        record.context_switch.offcpu = history;
    } else if (record.type == RECORD_OFF_CPU) {
        record.off_cpu.runnable = below(cast, 2);
        record.off_cpu.offcpu = history;
    }
    return record;
}

/* With pauses in the recording, losses, new segments and empty blocks. */
static void write_store(struct cast *cast) {
    struct recorder recorder = recorder_open(GIB);
    int64_t time_ns = START_NS;
    struct ring_writer *ring = recorder_begin(&recorder, 0, RING_SCHED, time_ns);
    for (unsigned block = 0; block < BLOCKS; block++) {
        for (unsigned left = below(cast, 8) ? below(cast, 200) : 0; left > 0; left--) {
            struct record record = any_record(cast, time_ns += below(cast, 20000));
            ring_writer_add(ring, &record);
        }
        if (!below(cast, 15))
            ring_writer_add_loss(ring, LOST_IN_KERNEL, 1 + block, time_ns - 5000, time_ns);
        store_writer_flush(recorder.writer, time_ns += 1000, true);
        if (!below(cast, 15))
            store_writer_set_wall_offset(recorder.writer, time_ns, WALL_OFFSET_NS);
        if (!below(cast, 25)) {
            ring_writer_end(ring, time_ns);
            ring_writer_begin(ring, time_ns += NS_PER_MS);
        }
    }
    ring_writer_end(ring, time_ns + 1000);
    recorder_close(&recorder);
}

static void damage_store(struct cast *cast) {
    g_autoptr(GDir) folder = g_dir_open("store/cpu0000", 0, NULL);
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename("store/cpu0000", name, NULL);
        file_flip_byte(path, below(cast, (unsigned)file_length(path)));
    }
}

static int compare_lines(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static char *describe_task(const struct task_sched_stats *task) {
    struct histogram both[2] = {0};
    sparse_histogram_merge_into(&task->histograms.delay, &both[0]);
    sparse_histogram_merge_into(&task->histograms.slice, &both[1]);
    g_autofree char *histograms = g_compute_checksum_for_data(G_CHECKSUM_MD5, (void *)both, sizeof both);
    return g_strdup_printf("%u %s, known as %s: %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64
                           " %s",
                           task->ref->info->tid, task->ref->info->comm ?: "?",
                           task->ref->identities[IDENTITY_THREAD]->latest->info->comm ?: "?", task->voluntary,
                           task->involuntary, task->migrations, task->ns[ACTIVITY_RUNNING], task->ns[ACTIVITY_WAITING],
                           task->ns[ACTIVITY_BLOCKED], histograms);
}

/* All that a reading finds, as text. A `chunk_size` of 0 is for a reading in one go. */
static char *read_store(uint64_t chunk_size) {
    struct request request = request_of("store");
    g_autoptr(answer) answer = answer_new();
    g_autoptr(query_plan) plan = NULL;
    cr_assert_eq(plan_open(&request, RING_BIT(RING_SCHED), answer, &plan, NULL), 0);
    g_autoptr(GPtrArray) tasks =
        chunk_size ? sched_replay_parallel(plan, plan->shards, chunk_size)
                   : sched_replay(plan, plan->shards, &(struct sched_observer){.wants_histograms = true});
    plan_finish(plan);
    cr_assert_gt(tasks->len, 0);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < tasks->len; i++)
        g_ptr_array_add(lines, describe_task(tasks->pdata[i]));
    g_ptr_array_sort(lines, compare_lines);
    g_ptr_array_add(lines, g_strdup(json_object_to_json_string(answer->quality)));
    g_ptr_array_add(lines, NULL);
    return g_strjoinv("\n", (char **)lines->pdata);
}

Test(sched_replay_parallel, chunks_add_up_to_a_single_reading) {
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    struct cast cast = {random};
    for (unsigned i = 0; i < THREADS * NAMES; i++) {
        cast.tasks[i] = (struct task_info){.tid = 100 + i / NAMES,
                                           .pid = 100,
                                           .start_ns = START_NS + i / NAMES * NS_PER_MS,
                                           .comm = i % NAMES ? "renamed" : "named"};
        entry_hash(ENTRY_TASK, &cast.tasks[i].entry);
    }
    for (unsigned round = 0; round < STORES; round++) {
        write_store(&cast);
        if (round % 2)
            damage_store(&cast);
        g_autofree char *whole = read_store(0), *aside = g_strdup_printf("store-%u", round);
        for (uint64_t chunk_size = 500; chunk_size < 30000; chunk_size *= 3)
            assert_text(read_store(chunk_size), whole);
        cr_assert_eq(rename("store", aside), 0);
    }
}
