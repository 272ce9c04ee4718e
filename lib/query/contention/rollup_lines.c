#include "query/contention/rollup_lines.h"

#include <math.h>

#include "query/contention/advice.h"
#include "query/profile/rollup_reader.h"

/* The samples of the intervals in which a line was judged to be of each kind. */
struct votes {
    int64_t false_sharing, true_sharing;
};

struct line_merge {
    struct evidence *evidence;
    GArray *lines, *votes;
    struct u128_map numbers; /* by pid and key */
    int64_t inconclusive;
};

int64_t rollup_line_key(const struct contended_line *line) {
    const struct candidate_line *candidate = line->evidence;
    return candidate->is_spread ? g_str_hash(advice_main_access(candidate)->location->function)
                                : (int64_t)candidate->address;
}

static void add_ids(struct idset *into, const char *list) {
    g_autoptr(idset) ids = NULL;
    for (unsigned i = list && idset_parse(list, &ids, NULL) == 0 ? ids->count : 0; i-- > 0;)
        idset_add(into, ids->ids[ids->count - 1 - i]);
}

/* The counts are of all tasks. Those of some are estimated by their share of the profile. */
static double selected_share(struct rollup_reader *reader) {
    double selected_ns = 0, all_ns = 0;
    if (!selection_names_tasks(&reader->plan->selection))
        return 1;
    FOR_EACH_ROLLUP_ROW (rollup_stack, stack, reader->rollup) {
        all_ns += (double)stack->weight_ns;
        selected_ns += rollup_reader_selected_task(reader, stack->task) ? (double)stack->weight_ns : 0;
    }
    return selected_ns / MAX(all_ns, 1);
}

static void add_counts(struct line_merge *merge, struct rollup_totals totals, double share) {
    struct sample_counts *counts = &merge->evidence->counts;
    const struct {
        int64_t *sum, value;
    } all[] = {{&counts->samples, totals.examined},
               {&counts->sampled_ns, totals.examined_ns},
               {&counts->unrecovered, totals.unrecovered},
               {&counts->unexamined, totals.unexamined},
               {&counts->memory_samples, totals.memory_samples},
               {&counts->loads, totals.loads},
               {&counts->stores, totals.stores},
               {&counts->local_hitm, totals.local_hitm},
               {&counts->remote_hitm, totals.remote_hitm},
               {&counts->watchpoint_hits, totals.watchpoint_hits},
               {&merge->inconclusive, totals.inconclusive}};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        *all[i].sum += share == 1 ? all[i].value : llround(share * (double)all[i].value);
}

static void read_layout(const char *text, GArray *layout) {
    g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", LINE_SIZE + 1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) words = g_strsplit(*line, " ", 3);
        if (g_strv_length(words) == 3)
            g_array_append_vals(layout,
                                &(struct line_member){(uint32_t)g_ascii_strtoull(words[0], NULL, 10),
                                                      (uint32_t)g_ascii_strtoull(words[1], NULL, 10),
                                                      g_strdup(words[2])},
                                1);
    }
}

static void add_line(struct line_merge *merge, const struct rollup_set *set, uint32_t pid,
                     const struct rollup_line *row) {
    uint32_t *number = u128_map_at(&merge->numbers, pid, (uint64_t)row->key);
    if (!*number) {
        struct contended_line line = {candidate_line_new(row->is_spread ? CANDIDATE_KIND_SPREAD : 0, false),
                                      {SHARING_UNKNOWN_KIND, (enum method)(row->method % METHOD_COUNT)}};
        line.evidence->address = (uint64_t)row->address;
        line.evidence->mapping = g_strdup(rollup_string(set, row->mapping) ?: "");
        line.evidence->mapping_offset = (uint64_t)row->mapping_offset;
        read_layout(rollup_string(set, row->layout), line.evidence->layout);
        g_ptr_array_add(merge->evidence->candidates, line.evidence);
        *number = g_array_append_val(merge->lines, line)->len;
        g_array_set_size(merge->votes, *number);
    }
    struct contended_line *line = &g_array_index(merge->lines, struct contended_line, *number - 1);
    struct votes *votes = &g_array_index(merge->votes, struct votes, *number - 1);
    add_ids(line->evidence->pids, rollup_string(set, row->pids));
    line->evidence->stall_samples += row->stall_samples;
    line->evidence->stall_ns += row->stall_ns;
    line->evidence->loads += row->loads;
    line->evidence->stores += row->stores;
    line->evidence->hitm += row->hitm;
    line->sharing.pairs += row->pairs;
    line->sharing.lines = MAX(line->sharing.lines, row->lines);
    votes->false_sharing += row->false_votes;
    votes->true_sharing += row->true_votes;
    line->sharing.sharing = sharing_kind_of_parts((double)votes->false_sharing, (double)votes->true_sharing);
    line->evidence->atomic_ns += row->atomic_ns;
    line->evidence->pending_ns += row->pending_ns;
}

static void add_access(struct candidate_line *line, struct rollup_reader *reader, const struct rollup_access *row) {
    const struct rollup_set *set = reader->rollup->set;
    struct access *access = candidate_line_access(
        line, (struct access){(uint32_t)row->offset, (uint32_t)row->size, row->flags & ROLLUP_ACCESS_WRITE,
                              .inferred = true, .location = rollup_reader_location(reader, row->location),
                              .library_location = rollup_reader_location(reader, row->library_location)});
    access->atomic |= !!(row->flags & ROLLUP_ACCESS_ATOMIC);
    access->reads |= !!(row->flags & ROLLUP_ACCESS_READS);
    access->inferred &= !!(row->flags & ROLLUP_ACCESS_INFERRED);
    access->variable = access->variable ?: rollup_reader_name(reader, row->variable);
    access->field = access->field ?: g_strdup(rollup_string(set, row->field));
    if (!access->type) {
        access->type = rollup_reader_name(reader, row->type);
        access->object_start = (int64_t)access->offset - (int64_t)(uint32_t)row->object_offset;
        access->object_size = row->object_size;
    }
    add_ids(access->tids, rollup_string(set, row->tids));
    add_ids(access->cpus, rollup_string(set, row->cpus));
    access->samples += row->samples;
    access->stall_ns += row->stall_ns;
    access->watchpoint_hits += row->watchpoint_hits;
    access->hitm += row->hitm;
}

static void read_rollup(void *context, struct rollup_reader *reader) {
    struct line_merge *merge = context;
    const struct task_ref *ref = NULL;
    add_counts(merge, rollup_totals(reader->rollup), selected_share(reader));
    FOR_EACH_ROLLUP_ROW (rollup_line, row, reader->rollup)
        if ((ref = rollup_reader_selected_task(reader, row->task)))
            add_line(merge, reader->rollup->set, ref->info->pid, row);
    FOR_EACH_ROLLUP_ROW (rollup_access, row, reader->rollup) {
        ref = rollup_reader_selected_task(reader, row->task);
        uint32_t number = ref && row->location ? u128_map_get(&merge->numbers, ref->info->pid, (uint64_t)row->key) : 0;
        if (number)
            add_access(g_array_index(merge->lines, struct contended_line, number - 1).evidence, reader, row);
    }
}

int64_t rollup_lines_add(struct query_plan *plan, struct symbolizer *symbolizer, struct evidence *evidence,
                         GArray *lines) {
    g_autoptr(GArray) votes = g_array_new(FALSE, TRUE, sizeof(struct votes));
    struct line_merge merge = {evidence, lines, votes};
    for (unsigned i = 0; i < lines->len; i++) {
        const struct contended_line *line = &g_array_index(lines, struct contended_line, i);
        const struct candidate_line *raw = line->evidence;
        struct votes own = {contended_line_votes(line, SHARING_FALSE), contended_line_votes(line, SHARING_TRUE)};
        *u128_map_at(&merge.numbers, raw->pids->count ? raw->pids->ids[0] : 0, (uint64_t)rollup_line_key(line)) =
            g_array_append_val(votes, own)->len;
    }
    plan_each_rollup(
        plan, (struct rollup_reading){RING_BIT(RING_SAMPLES), symbolizer, .visit = read_rollup, .context = &merge});
    u128_map_clear(&merge.numbers);
    for (unsigned i = lines->len; i-- > 0;)
        if (!g_array_index(lines, struct contended_line, i).evidence->accesses->len)
            g_array_remove_index_fast(lines, i);
    return merge.inconclusive;
}
