#include "report/cpu_tracks.h"

#include "base/units.h"
#include "query/plan/marks.h"
#include "query/profile/rollup_reader.h"
#include "query/sched/runtime_spans.h"
#include "query/sched/sched_replay.h"
#include "report/downsample.h"

/* For all CPUs together. An interval takes 8 to 20 bytes of the page. */
enum {
    SLICES_MAX = 300000,
    INTERRUPTS_MAX = 30000,
    PER_TRACK_MIN = 200,
    PHASES_MAX = 20000
};

/* A runtime's work is drawn if it fills one part in so many of its interval. */
enum {
    SHOWN_WORK_ONE_IN = 50
};

enum ending {
    ENDING_NONE,
    ENDING_BLOCKED,
    ENDING_PREEMPTED,
    ENDING_MERGED
};

struct cpu_track {
    struct downsampler slices, interrupts, known;
    int64_t known_from_ns, known_until_ns; /* the interval that is not yet in `known` */
    int64_t switches, preemptions;         /* the replay reports a switch before the slice that it ends */
};

static void end_known(struct cpu_track *track, int64_t next_ns) {
    int64_t ns = track->known_until_ns - track->known_from_ns;
    if (ns)
        downsampler_add(&track->known,
                        (struct track_interval){track->known_from_ns, track->known_until_ns, .busy_ns = ns});
    track->known_from_ns = next_ns;
}

static void on_running(void *context, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns, bool is_known) {
    struct cpu_track *track = context;
    int64_t ns = end_ns - start_ns;
    if (is_known && start_ns != track->known_until_ns)
        end_known(track, start_ns);
    if (is_known)
        track->known_until_ns = end_ns;
    if (!task || !is_known)
        return;
    downsampler_add(&track->slices,
                    (struct track_interval){start_ns, end_ns, task->ref, 0, ns, task->ref->selected ? 0 : ns,
                                            track->switches, track->preemptions});
    track->switches = track->preemptions = 0;
}

static void on_event(void *context, struct task_sched_stats *task, const struct record *record) {
    struct cpu_track *track = context;
    if (record->type == RECORD_SWITCH) {
        track->switches++;
        track->preemptions += !record->context_switch.voluntary && task->ref->selected;
    } else if (record->type == RECORD_INTERRUPT && record->interrupt.kind != INTERRUPT_OWN_SOFT &&
               record->interrupt.kind != INTERRUPT_TRACING) {
        downsampler_add(&track->interrupts,
                        (struct track_interval){record->time_ns - record->duration_ns, record->time_ns,
                                                g_intern_string(interrupt_name(record)),
                                                .busy_ns = record->duration_ns});
    }
}

static void read_shard(struct query_plan *plan, struct shard *shard, void *tracks) {
    struct cpu_track *track = (struct cpu_track *)tracks + (shard - plan->shards);
    g_ptr_array_unref(sched_replay(plan, shard, &(struct sched_observer){on_running, on_event, .context = track}));
    end_known(track, 0);
    if (track->slices.count) {
        track->slices.all[track->slices.count - 1].switches += track->switches;
        track->slices.all[track->slices.count - 1].preemptions += track->preemptions;
    }
}

struct rollup_pass {
    struct cpu_track *tracks;
    struct bytes spans;
};

/* A rollup has each CPU's busy time, but not who ran there. */
static void read_rollup(void *context, struct rollup_reader *reader) {
    struct rollup_pass *pass = context;
    const struct query_plan *plan = reader->plan;
    int64_t start_ns = reader->rollup->start_ns, end_ns = reader->rollup->end_ns;
    TABLE_ROW(&pass->spans, start_ns - plan->start_ns, end_ns - plan->start_ns, 0);
    unsigned at = 0;
    FOR_EACH_ROLLUP_ROW (rollup_cpu, row, reader->rollup) {
        at = at < plan->shard_count && plan->shards[at].cpu <= row->cpu ? at : 0;
        while (at < plan->shard_count && plan->shards[at].cpu != row->cpu)
            at++;
        int64_t busy_ns = CLAMP(row->busy_ns, 0, end_ns - start_ns);
        if (at == plan->shard_count || !plan->shards[at].selected)
            continue;
        downsampler_add(&pass->tracks[at].slices,
                        (struct track_interval){start_ns, end_ns, .busy_ns = busy_ns, .is_merged = true});
        downsampler_add(
            &pass->tracks[at].known,
            (struct track_interval){start_ns, end_ns, .is_merged = true,
                                    .busy_ns = busy_ns + CLAMP(row->idle_ns, 0, end_ns - start_ns - busy_ns)});
    }
}

/* Packs a track's intervals into a table. Their owners are task refs if `of_refs` is set, and else names. */
static void describe_downsampler(const struct query_plan *plan, struct downsampler *downsampler, bool of_refs,
                                 struct packed_tables *tables, json_object *track, const char *key) {
    struct bytes table = {0};
    int64_t last_ns = plan->start_ns;
    for (unsigned i = 0; i < downsampler->count; i++) {
        const struct track_interval *it = &downsampler->all[i];
        int64_t owner = of_refs ? tables_thread(tables, it->owner) : tables_name(tables, it->owner);
        enum ending ending =
            it->is_merged || it->switches > 1 ? ENDING_MERGED : (enum ending)(it->switches + it->preemptions);
        TABLE_ROW(&table, it->start_ns - last_ns, it->end_ns - it->start_ns, owner * (ENDING_MERGED + 1) + ending);
        if (ending == ENDING_MERGED)
            TABLE_ROW(&table, it->end_ns - it->start_ns - it->busy_ns, it->others_ns, it->switches, it->preemptions);
        last_ns = it->end_ns;
    }
    table_finish(&table, track, key);
    g_clear_pointer(&downsampler->all, g_free);
}

static void describe_run(const struct query_plan *plan, struct packed_tables *tables, json_object *recording) {
    struct bytes ranges = {0}, iterations = {0}, phases = {0};
    int64_t shift_ns = plan_run_shift(plan) - plan->start_ns;
    for (unsigned i = 0; plan->run && i < plan->ranges->len; i++) {
        struct range range = g_array_index(plan->ranges, struct range, i);
        TABLE_ROW(&ranges, range.from_ns + shift_ns, range.to_ns + shift_ns, 0);
    }
    size_t intervals = 0;
    for (size_t i = 0; i < doc_length(plan->iterations); i++) {
        json_object *iteration = doc_at(plan->iterations, i);
        TABLE_ROW(&iterations, CLAMP(doc_int(iteration, "start_ns"), 0, FAR_NS) + shift_ns,
                  CLAMP(doc_int(iteration, "end_ns"), 0, FAR_NS) + shift_ns,
                  (int64_t)(plan->selection.iteration ?: i + 1));
        for (size_t j = 0; j < marks_interval_count(iteration); j++) {
            struct phase_interval interval = marks_interval(iteration, j);
            if (interval.name && intervals++ < PHASES_MAX)
                TABLE_ROW(&phases, interval.from_ns + shift_ns, interval.to_ns + shift_ns,
                          tables_name(tables, interval.name));
        }
    }
    if (intervals > PHASES_MAX)
        answer_note(plan->answer, "the timeline shows only the first %d of %zu phases", PHASES_MAX, intervals);
    table_finish(&ranges, recording, "ranges");
    table_finish(&iterations, recording, "iterations");
    table_finish(&phases, recording, "phases");
}

void cpu_tracks_gather(struct query_plan *plan, struct packed_tables *tables, json_object *recording) {
    unsigned selected = 0;
    for (unsigned i = 0; i < plan->shard_count; i++)
        selected += plan->shards[i].selected;
    g_autofree struct cpu_track *tracks = g_new0(struct cpu_track, plan->shard_count);
    for (unsigned i = 0; selected && i < plan->shard_count; i++) {
        tracks[i].slices.limit = MAX(SLICES_MAX / selected, PER_TRACK_MIN);
        tracks[i].interrupts.limit = tracks[i].known.limit = MAX(INTERRUPTS_MAX / selected, PER_TRACK_MIN);
    }
    struct rollup_pass pass = {tracks};
    if (!plan->run)
        plan_each_rollup(plan, (struct rollup_reading){RING_BIT(RING_SCHED), .visit = read_rollup, .context = &pass});
    table_finish(&pass.spans, recording, "rollups");
    plan_each_shard(plan, read_shard, tracks);
    json_object *list = doc_add_list(recording, "lanes");
    int64_t resolution_ns = 0;
    for (unsigned i = 0; i < plan->shard_count; i++) {
        if (!plan->shards[i].selected)
            continue;
        json_object *track = doc_append_map(list);
        doc_set_int(track, "cpu", plan->shards[i].cpu);
        describe_downsampler(plan, &tracks[i].slices, true, tables, track, "turns");
        describe_downsampler(plan, &tracks[i].interrupts, false, tables, track, "interrupts");
        describe_downsampler(plan, &tracks[i].known, false, tables, track, "known");
        resolution_ns = MAX(resolution_ns, tracks[i].slices.resolution_ns);
    }
    g_autofree char *resolution = format_duration(resolution_ns);
    if (resolution_ns)
        answer_note(plan->answer,
                    "there are too many switches to draw each, so the timeline merges those within %s; a report of "
                    "less time or fewer CPUs has more detail",
                    resolution);
    describe_run(plan, tables, recording);
}

void cpu_tracks_add_runtime(const struct query_plan *plan, const struct request *request, struct packed_tables *tables,
                            json_object *recording) {
    g_autoptr(GArray) spans = runtime_spans_read(request);
    struct bytes table = {0};
    unsigned count = 0;
    for (const struct runtime_span *span = (const void *)spans->data, *end = span + spans->len;
         span < end && count < PHASES_MAX; span++) {
        static const char *const names[RUNTIME_WORK_COUNT] = {"collection", "safepoint", "compiler", "class loader"};
        g_autofree char *time = format_duration(span->ns);
        g_autofree char *name =
            g_strdup_printf("%s%s%s: %s", names[span->work], span->cause ? ", " : "", span->cause ?: "", time);
        if (span->ns * SHOWN_WORK_ONE_IN < span->end_ns - span->start_ns)
            continue;
        TABLE_ROW(&table, MAX(span->start_ns - plan->start_ns, 0), span->end_ns - plan->start_ns,
                  tables_name(tables, name), span->work);
        count++;
    }
    table_finish(&table, recording, "runtime");
}
