/* Contended cache lines. */
#include "query/analyses.h"
#include "query/evidence.h"

/* Two samples are a pair if they are this many periods apart at most. */
#define PAIR_PERIODS 0.55
enum {
    PAIRS_NEEDED = 3
};

struct pairs {
    int64_t all, overlapping;
};

static struct pairs count_pairs(const GArray *visits) {
    struct pairs pairs = {0};
    const struct visit *all = (const void *)visits->data, *end = all + visits->len;
    for (const struct visit *a = all; a < end; a++) {
        for (const struct visit *b = a + 1;
             b < end && (double)(b->time_ns - a->time_ns) <= PAIR_PERIODS * (double)a->period_ns; b++) {
            if (a->thread == b->thread || a->cpu == b->cpu || !(a->written | b->written))
                continue;
            pairs.all++;
            pairs.overlapping += (a->written & (b->read | b->written)) || (b->written & a->read);
        }
    }
    return pairs;
}

static void set_ids(json_object *row, const char *key, const struct idset *set) {
    json_object *list = doc_add_list(row, key);
    for (unsigned i = 0; i < set->count; i++)
        json_object_array_add(list, json_object_new_int64(set->ids[i]));
}

static void describe_access(const struct access *access, json_object *row) {
    doc_set_int(row, "offset", access->offset);
    doc_set_int(row, "size", access->size);
    doc_set_bool(row, "write", access->write);
    doc_set_bool(row, "atomic", access->atomic);
    doc_set_string(row, "symbol", access->variable);
    doc_set(row, "field", NULL);
    doc_set_string(row, "function", access->site->function);
    row_set_line(row, access->site);
    set_ids(row, "tids", access->tids);
    set_ids(row, "cpus", access->cpus);
    doc_set_int(row, "samples", access->samples);
    doc_set_int(row, "stall_ns", access->stall_ns);
}

static void describe(const struct evidence *evidence, const struct line *line, struct pairs pairs, json_object *row) {
    const struct access *hottest = line->accesses->pdata[0];
    for (unsigned i = 0; i < line->accesses->len; i++)
        if (((const struct access *)line->accesses->pdata[i])->samples > hottest->samples)
            hottest = line->accesses->pdata[i];
    doc_set_string(row, "kind", 2 * pairs.overlapping > pairs.all ? "true" : "false");
    doc_set_string(row, "method", "timer");
    row_set_address(row, "address", line->address);
    doc_set_string(row, "symbol", hottest->variable);
    doc_set_string(row, "mapping", line->mapping);
    row_set_address(row, "mapping_offset", line->mapping_offset);
    set_ids(row, "pids", line->pids);
    row_set_share(row, "share", (double)line->stall_ns, (double)evidence->sampled_ns);
    doc_set_int(row, "stall_ns", line->stall_ns);
    doc_set_int(row, "samples", line->stall_samples);
    doc_set_int(row, "pairs", pairs.all);
    doc_set(row, "hitm", NULL);
    json_object *accesses = doc_add_list(row, "accesses");
    for (unsigned i = 0; i < line->accesses->len; i++)
        describe_access(line->accesses->pdata[i], doc_append_map(accesses));
    ROWS_SORT(accesses, "offset", "-samples");
}

int query_contention(json_object *request, struct answer *answer, GError **error) {
    g_autoptr(scope) scope = NULL;
    int r = scope_open(request, RING_BIT(RING_SAMPLES), answer, &scope, error);
    g_autoptr(namer) namer = NULL;
    r = r ?: namer_new(request, NAME_LINES, scope->store, answer, &namer, error);
    if (r < 0)
        return r;
    g_autoptr(evidence) evidence = evidence_gather(scope, namer);
    scope_finish(scope);
    for (unsigned i = 0; i < evidence->lines->len; i++) {
        const struct line *line = evidence->lines->pdata[i];
        struct pairs pairs = count_pairs(line->visits);
        if (pairs.all >= PAIRS_NEEDED)
            describe(evidence, line, pairs, doc_append_map(answer->rows));
    }
    ROWS_SORT(answer->rows, "-stall_ns", "address");
    doc_set_int(answer->quality, "samples", evidence->samples);
    row_set_share(answer->quality, "unrecovered_share", (double)evidence->unrecovered, (double)evidence->samples);
    if (evidence->samples)
        doc_set_string(answer->quality, "sample_event", "cpu-clock");
    else if (evidence->unexamined)
        answer_note(answer, "contention was not measured: it takes x86-64, and the daemon's 'contention = on'");
    ANSWER_COLUMNS(answer, {"kind"}, {"method"}, {"address"}, {"symbol"}, {"mapping"}, {"mapping_offset"}, {"pids"},
                   {"share"}, {"stall_ns"}, {"samples"}, {"pairs"}, {"hitm"}, {"accesses"});
    return 0;
}
