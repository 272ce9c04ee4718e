#include "query/profile/rollup_reader.h"

#include "base/clock.h"
#include "base/units.h"
#include "query/answer/gaps.h"
#include "rollup/rollup_codec.h"

const struct task_ref *rollup_reader_task(struct rollup_reader *reader, int64_t id) {
    if (!id || reader->refs[id])
        return reader->refs[id];
    const struct rollup_set *set = reader->rollup->set;
    const struct run *run = reader->plan->run;
    struct rollup_task task = rollup_task(set, id);
    struct task_info info = {
        .tid = (uint32_t)task.tid,
        .pid = (uint32_t)task.pid,
        .ppid = (uint32_t)task.ppid,
        .start_ns = task.start_ns,
        .process_start_ns = task.process_start_ns,
        .image_ns = task.image_ns,
        .inexact_start = task.flags & ROLLUP_TASK_INEXACT_START,
        .hidden = task.flags & ROLLUP_TASK_HIDDEN,
        .comm = (char *)rollup_string(set, task.comm),
        .process_comm = (char *)rollup_string(set, task.process_comm),
        .cgroups = (char *)rollup_string(set, task.cgroups),
        .runs = {run && !(task.flags & ROLLUP_TASK_OUTSIDER) ? run->id : 0},
    };
    return reader->refs[id] = task_registry_add(reader->plan->registry, &info, reader->rollup->end_ns - 1);
}

const struct task_ref *rollup_reader_selected_task(struct rollup_reader *reader, int64_t id) {
    const struct task_ref *ref = rollup_reader_task(reader, id);
    return ref && ref->selected ? ref : NULL;
}

const struct source_location *rollup_reader_location(struct rollup_reader *reader, int64_t id) {
    if (!id || reader->locations[id])
        return reader->locations[id];
    const struct rollup_set *set = reader->rollup->set;
    struct rollup_location stored = rollup_location(set, id);
    struct source_location location = {rollup_string(set, stored.function),
                                       rollup_string(set, stored.full_name),
                                       rollup_string(set, stored.module),
                                       rollup_string(set, stored.file),
                                       (uint32_t)stored.line,
                                       stored.flags & ROLLUP_LOCATION_NAMED,
                                       stored.flags & ROLLUP_LOCATION_LIBRARY,
                                       rollup_reader_location(reader, stored.outer)};
    return reader->locations[id] = symbolizer_stored_location(reader->symbolizer, location, reader->rollup->start_ns);
}

void rollup_reader_stack(struct rollup_reader *reader, int64_t node, GPtrArray *locations) {
    g_ptr_array_set_size(locations, 0);
    for (struct rollup_node frame = {node}; frame.parent && locations->len < UINT16_MAX;) {
        frame = rollup_node(reader->rollup->set, frame.parent);
        for (const struct source_location *at = reader->locations[frame.location]
                                                    ?: rollup_reader_location(reader, frame.location);
             at; at = at->outer)
            g_ptr_array_add(locations, (void *)at);
    }
}

const char *rollup_reader_name(const struct rollup_reader *reader, int64_t id) {
    return symbolizer_intern(reader->symbolizer, rollup_string(reader->rollup->set, id));
}

bool rollup_reader_has_cpu(const struct rollup_reader *reader, int64_t cpu) {
    return !reader->plan->selection.cpus || idset_contains(reader->plan->selection.cpus, (uint32_t)cpu);
}

/* One pass over a plan's rollups. */
struct pass {
    struct query_plan *plan;
    struct rollup_reading reading;
    int64_t covered_ns, resolution_ns;
};

static void add_gap(const struct pass *pass, struct gap gap, bool is_of_all_cpus) {
    const struct query_plan *plan = pass->plan;
    if (!(pass->reading.rings & RING_BIT(gap.ring)))
        return;
    for (unsigned i = 0; is_of_all_cpus && i < plan->shard_count; i++) {
        gap.cpu = plan->shards[i].cpu;
        if (plan->shards[i].selected || plan->has_summary)
            g_array_append_val(plan->gaps, gap);
    }
    if (is_of_all_cpus ? !plan->shard_count : !plan->selection.cpus || idset_contains(plan->selection.cpus, gap.cpu))
        g_array_append_val(plan->gaps, gap);
}

static void add_gap_until(struct pass *pass, int64_t until_ns, const char *reason) {
    for (enum ring_kind ring = 0; ring < RING_COUNT && until_ns - pass->covered_ns > NS_PER_MS; ring++)
        add_gap(pass, (struct gap){pass->covered_ns, until_ns, reason, .ring = ring}, true);
    pass->covered_ns = MAX(pass->covered_ns, until_ns);
}

static bool is_relevant(const struct pass *pass, int64_t topic) {
    unsigned rings = pass->reading.rings;
    return (topic == TOPIC_NAMES && pass->reading.symbolizer && !pass->plan->selection.pids &&
            !pass->plan->selection.comm) ||
           (topic == TOPIC_SAMPLES && rings & RING_BIT(RING_SAMPLES)) ||
           (topic == TOPIC_SCHED && rings & RING_BIT(RING_SCHED));
}

static void report_quality(struct pass *pass, const struct rollup *rollup) {
    struct answer *answer = pass->plan->answer;
    FOR_EACH_ROLLUP_ROW (rollup_gap, gap, rollup) {
        int64_t start_ns = CLAMP(gap->start_ns, rollup->start_ns, rollup->end_ns),
                ns = MIN(gap->ns, rollup->end_ns - rollup->start_ns);
        start_ns = MIN(start_ns, rollup->end_ns - ns);
        const char *reason = g_intern_string(rollup_string(rollup->set, gap->reason) ?: "lost");
        if (gap->ring >= 0 && gap->ring < RING_COUNT)
            add_gap(pass,
                    (struct gap){start_ns, start_ns + ns, reason, (uint32_t)gap->cpu, (enum ring_kind)gap->ring,
                                 (uint64_t)gap->lost},
                    gap->cpu == ROLLUP_ALL_CPUS);
    }
    FOR_EACH_ROLLUP_ROW (rollup_note, note, rollup) {
        const char *text = rollup_string(rollup->set, note->text) ?: "";
        if (note->topic == TOPIC_HOST && !doc_get(answer->window, "host"))
            doc_set_string(answer->window, "host", text);
        else if (note->topic == TOPIC_SAMPLE_EVENT && pass->reading.rings & RING_BIT(RING_SAMPLES))
            answer_add_sample_events(answer, text);
        else if (is_relevant(pass, note->topic))
            answer_note(answer, "%s", text);
    }
}

static bool is_selected(const struct pass *pass, const struct rollup *rollup) {
    uint64_t wanted = pass->plan->selection.iteration;
    if (!pass->reading.is_by_iteration || rollup->set->rollups->len == 1)
        return !rollup->iteration;
    return rollup->iteration && (!wanted || wanted == (uint64_t)rollup->iteration);
}

/* A rollup of a coarse tier may hold only a little time. */
static int64_t step_that_holds(const struct rollup *rollup) {
    enum rollup_tier tier = 0;
    while (tier + 1 < TIER_COUNT && rollup_step_ns(tier) < rollup->end_ns - rollup->start_ns)
        tier++;
    return rollup_step_ns(tier);
}

static void note_folded_tasks(const struct query_plan *plan, const struct rollup_set *set) {
    for (unsigned id = 1; id <= table_length(&set->names[TABLE_TASKS], TABLE_TASKS); id++) {
        struct rollup_task task = rollup_task(set, id);
        if (task.tid || !task.comm || task.flags & (ROLLUP_TASK_HIDDEN | ROLLUP_TASK_OUTSIDER))
            continue;
        if (!task.pid && plan->selection.pids)
            answer_note(
                plan->answer,
                "rollups count the least busy processes by name alone, so --pid may miss time that --comm finds");
        if (plan->has_summary)
            answer_note(plan->answer,
                        "the run had too many threads for its summary, which has whole processes in their place");
    }
}

static void read_set(struct pass *pass, const struct rollup_set *set, int64_t step_ns) {
    g_autofree const struct task_ref **refs =
        g_new0(const struct task_ref *, table_length(&set->names[TABLE_TASKS], TABLE_TASKS) + 1);
    g_autofree const struct source_location **locations =
        g_new0(const struct source_location *, table_length(&set->names[TABLE_LOCATIONS], TABLE_LOCATIONS) + 1);
    note_folded_tasks(pass->plan, set);
    for (unsigned i = 0; i < set->rollups->len; i++) {
        const struct rollup *rollup = set->rollups->pdata[i];
        if (!is_selected(pass, rollup) || (step_ns && rollup->start_ns < pass->covered_ns))
            continue;
        if (step_ns)
            add_gap_until(pass, rollup->start_ns, "not recorded");
        pass->covered_ns = rollup->end_ns;
        pass->resolution_ns =
            MAX(pass->resolution_ns, step_ns ? step_that_holds(rollup) : rollup->end_ns - rollup->start_ns);
        report_quality(pass, rollup);
        pass->reading.visit(pass->reading.context,
                            &(struct rollup_reader){pass->plan, rollup, step_ns, pass->plan->start_ns,
                                                    pass->reading.symbolizer, refs, locations});
    }
}

/* The file may have been packed into another since it was listed. */
static int read_range(const struct store *store, struct rollup_range range, enum table_kind end,
                      struct rollup_set **ret_set) {
    g_autofree char *name = rollup_file_name(range.file);
    int r = rollup_set_read_tables(store, name, range.from_ns, range.to_ns, end, ret_set);
    if (r != -ENOENT)
        return r;
    auto_rollup_index struct rollup_index index = rollup_index_read(store);
    FOR_EACH_ROLLUP_FILE (file, &index, range.file.tier) {
        g_autofree char *pack = rollup_file_name(*file);
        if (rollup_file_is_in(range.file, *file))
            return rollup_set_read(store, pack, step_floor(range.from_ns, rollup_step_ns(file->tier)), range.to_ns,
                                   ret_set);
    }
    return r;
}

static void shift_to_axis(const struct rollup_set *set, int64_t shift_ns) {
    for (unsigned i = 0; i < set->rollups->len; i++) {
        struct rollup *rollup = set->rollups->pdata[i];
        rollup->start_ns += shift_ns;
        rollup->end_ns += shift_ns;
        FOR_EACH_ROLLUP_ROW (rollup_gap, gap, rollup)
            gap->start_ns = sum_saturated(gap->start_ns, shift_ns);
        FOR_EACH_ROLLUP_ROW (rollup_early_wait, wait, rollup)
            wait->since_ns = sum_saturated(wait->since_ns, shift_ns);
    }
}

static const char *reason_for(int r) {
    return r == -ENOENT ? "aged out" : r == -EBADMSG ? "damaged" : "unreadable";
}

static void note_resolution(const struct pass *pass) {
    const struct query_plan *plan = pass->plan;
    g_autofree char *length = format_duration(plan->rolled_up.to_ns - plan->rolled_up.from_ns),
                    *step = format_duration(pass->resolution_ns);
    answer_note(plan->answer, "%s of this is from rollups of up to %s, which have whole processes%s%s", length, step,
                plan->selection.comm ? ", so --comm is matched with their names" : " in place of threads",
                plan->is_widened ? "; the window was widened to whole rollups" : "");
}

void plan_each_rollup(struct query_plan *plan, struct rollup_reading reading) {
    struct pass pass = {plan, reading, plan->has_summary ? plan->start_ns : plan->rolled_up.from_ns};
    if (plan->has_summary) {
        g_autofree char *name = store_summary_name(plan->run->id);
        g_autoptr(rollup_set) set = NULL;
        int r = rollup_set_read(plan->store, name, 0, INT64_MAX, &set);
        if (r == 0)
            read_set(&pass, set, 0);
        else
            add_gap_until(&pass, plan->end_ns, reason_for(r));
    }
    for (unsigned i = 0; i < plan->rollup_ranges->len; i++) {
        struct rollup_range range = g_array_index(plan->rollup_ranges, struct rollup_range, i);
        g_autoptr(rollup_set) set = NULL;
        int r = read_range(plan->store, range, reading.is_of_stacks ? TABLE_STACKS + 1 : TABLE_COUNT, &set);
        if (r == 0) {
            shift_to_axis(set, range.shift_ns);
            read_set(&pass, set, rollup_step_ns(range.file.tier));
        } else {
            add_gap_until(&pass, range.from_ns + range.shift_ns, "not recorded");
        }
        add_gap_until(&pass, range.to_ns + range.shift_ns, r == 0 ? "not recorded" : reason_for(r));
    }
    if (pass.resolution_ns)
        doc_set_int(plan->answer->quality, "resolution_ns", pass.resolution_ns);
    if (pass.resolution_ns && !plan->has_summary)
        note_resolution(&pass);
}
