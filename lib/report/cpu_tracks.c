#include "report/cpu_tracks.h"

#include "base/units.h"
#include "query/plan/marks.h"
#include "query/sched/sched_replay.h"
#include "report/downsample.h"

/* For all cores together. A stretch takes 8 to 20 bytes of the page. */
enum {
    TURNS_MAX = 300000,
    INTERRUPTS_MAX = 30000,
    PER_LANE_MIN = 200,
    PHASES_MAX = 20000
};

enum ending {
    ENDING_NONE,
    ENDING_BLOCKED,
    ENDING_PREEMPTED,
    ENDING_MERGED
};

struct core_lane {
    struct strip turns, interrupts, known;
    int64_t known_from_ns, known_until_ns; /* what is still to be added to that */
    int64_t switches, preemptions;         /* a switch is told of before the turn that it ends */
};

static void end_known(struct core_lane *lane, int64_t next_ns) {
    int64_t ns = lane->known_until_ns - lane->known_from_ns;
    if (ns)
        strip_add(&lane->known, (struct stretch){lane->known_from_ns, lane->known_until_ns, .busy_ns = ns});
    lane->known_from_ns = next_ns;
}

static void on_running(void *context, struct task_time *task, int64_t start_ns, int64_t end_ns, bool is_known) {
    struct core_lane *lane = context;
    int64_t ns = end_ns - start_ns;
    if (is_known && start_ns != lane->known_until_ns)
        end_known(lane, start_ns);
    if (is_known)
        lane->known_until_ns = end_ns;
    if (!task || !is_known)
        return;
    strip_add(&lane->turns, (struct stretch){start_ns, end_ns, task->actor, 0, ns, task->actor->selected ? 0 : ns,
                                             lane->switches, lane->preemptions});
    lane->switches = lane->preemptions = 0;
}

static void on_event(void *context, struct task_time *task, const struct record *record) {
    struct core_lane *lane = context;
    if (record->type == RECORD_SWITCH) {
        lane->switches++;
        lane->preemptions += !record->context_switch.voluntary && task->actor->selected;
    } else if (record->type == RECORD_INTERRUPT && record->interrupt.kind != INTERRUPT_OWN_SOFT) {
        strip_add(&lane->interrupts,
                  (struct stretch){record->time_ns - record->duration_ns, record->time_ns,
                                   g_intern_string(interrupt_name(record)), .busy_ns = record->duration_ns});
    }
}

static void read_shard(struct scope *scope, struct shard *shard, void *lanes) {
    struct core_lane *lane = (struct core_lane *)lanes + (shard - scope->shards);
    g_ptr_array_unref(timeline_walk(scope, shard, &(struct timeline_observer){on_running, on_event, .context = lane}));
    end_known(lane, 0);
    if (lane->turns.count) {
        lane->turns.all[lane->turns.count - 1].switches += lane->switches;
        lane->turns.all[lane->turns.count - 1].preemptions += lane->preemptions;
    }
}

/* `who` is an actor, or else a name. */
static void describe_strip(const struct scope *scope, struct strip *strip, bool of_actors, struct tables *tables,
                           json_object *lane, const char *key) {
    struct bytes table = {0};
    int64_t last_ns = scope->start_ns;
    for (unsigned i = 0; i < strip->count; i++) {
        const struct stretch *it = &strip->all[i];
        int64_t who = of_actors ? tables_thread(tables, it->who) : tables_name(tables, it->who);
        enum ending ending =
            it->is_merged || it->switches > 1 ? ENDING_MERGED : (enum ending)(it->switches + it->preemptions);
        TABLE_ROW(&table, it->start_ns - last_ns, it->end_ns - it->start_ns, who * (ENDING_MERGED + 1) + ending);
        if (ending == ENDING_MERGED)
            TABLE_ROW(&table, it->end_ns - it->start_ns - it->busy_ns, it->others_ns, it->switches, it->preemptions);
        last_ns = it->end_ns;
    }
    table_finish(&table, lane, key);
    g_clear_pointer(&strip->all, g_free);
}

static void describe_run(const struct scope *scope, struct tables *tables, json_object *recording) {
    struct bytes ranges = {0}, iterations = {0}, phases = {0};
    int64_t shift_ns = scope_run_shift(scope) - scope->start_ns;
    for (unsigned i = 0; scope->run && i < scope->ranges->len; i++) {
        struct range range = g_array_index(scope->ranges, struct range, i);
        TABLE_ROW(&ranges, range.from_ns + shift_ns, range.to_ns + shift_ns, 0);
    }
    size_t stays = 0;
    for (size_t i = 0; i < doc_length(scope->iterations); i++) {
        json_object *iteration = doc_at(scope->iterations, i);
        TABLE_ROW(&iterations, CLAMP(doc_int(iteration, "start_ns"), 0, FAR_NS) + shift_ns,
                  CLAMP(doc_int(iteration, "end_ns"), 0, FAR_NS) + shift_ns,
                  (int64_t)(scope->selection.iteration ?: i + 1));
        for (size_t j = 0; j < marks_stay_count(iteration); j++) {
            struct stay stay = marks_stay(iteration, j);
            if (stay.name && stays++ < PHASES_MAX)
                TABLE_ROW(&phases, stay.from_ns + shift_ns, stay.to_ns + shift_ns, tables_name(tables, stay.name));
        }
    }
    if (stays > PHASES_MAX)
        answer_note(scope->answer, "the timeline shows only the first %d of %zu phases", PHASES_MAX, stays);
    table_finish(&ranges, recording, "ranges");
    table_finish(&iterations, recording, "iterations");
    table_finish(&phases, recording, "phases");
}

void lanes_gather(struct scope *scope, struct tables *tables, json_object *recording) {
    unsigned selected = 0;
    for (unsigned i = 0; i < scope->shard_count; i++)
        selected += scope->shards[i].selected;
    g_autofree struct core_lane *lanes = g_new0(struct core_lane, scope->shard_count);
    for (unsigned i = 0; selected && i < scope->shard_count; i++) {
        lanes[i].turns.limit = MAX(TURNS_MAX / selected, PER_LANE_MIN);
        lanes[i].interrupts.limit = lanes[i].known.limit = MAX(INTERRUPTS_MAX / selected, PER_LANE_MIN);
    }
    scope_each_shard(scope, read_shard, lanes);
    json_object *list = doc_add_list(recording, "lanes");
    int64_t grain_ns = 0;
    for (unsigned i = 0; i < scope->shard_count; i++) {
        if (!scope->shards[i].selected)
            continue;
        json_object *lane = doc_append_map(list);
        doc_set_int(lane, "cpu", scope->shards[i].cpu);
        describe_strip(scope, &lanes[i].turns, true, tables, lane, "turns");
        describe_strip(scope, &lanes[i].interrupts, false, tables, lane, "interrupts");
        describe_strip(scope, &lanes[i].known, false, tables, lane, "known");
        grain_ns = MAX(grain_ns, lanes[i].turns.grain_ns);
    }
    g_autofree char *grain = format_duration(grain_ns);
    if (grain_ns)
        answer_note(scope->answer,
                    "there are too many switches to draw each, so the timeline merges those within %s; a report of "
                    "less time or fewer cores has more detail",
                    grain);
    describe_run(scope, tables, recording);
}
