#include "query/contention/contention_answer.h"
#include "query/contention/advice.h"

static void set_ids(json_object *row, const char *key, const struct idset *set) {
    json_object *list = doc_add_list(row, key);
    for (unsigned i = 0; i < set->count; i++)
        json_object_array_add(list, json_object_new_int64(set->ids[i]));
}

static void describe_access(const struct candidate_line *candidate, const struct access *access, json_object *row) {
    doc_set_int(row, "offset", access->offset);
    row_set_if(row, "size", access->size, access->size);
    doc_set_bool(row, "write", access->write);
    doc_set_bool(row, "atomic", access->atomic);
    doc_set_bool(row, "inferred", access->inferred);
    doc_set_string(row, "symbol", access->variable);
    doc_set_string(row, "type", access->type);
    doc_set_string(row, "field", candidate->is_spread && access->variable ? NULL : access->field);
    doc_set_string(row, "function", access->location->function);
    doc_set_string(row, "inlined_into",
                   access->location->outer ? source_location_outermost(access->location)->function : NULL);
    doc_set_string(row, "library_function", access->library_location ? access->library_location->function : NULL);
    row_set_line(row, access->location);
    set_ids(row, "tids", access->tids);
    set_ids(row, "cpus", access->cpus);
    doc_set_int(row, "samples", access->samples);
    doc_set_int(row, "stall_ns", access->stall_ns);
    doc_set_int(row, "watch_hits", access->watchpoint_hits);
    row_set_if(row, "hitm", candidate->hitm, access->hitm);
}

static void describe_loss(struct loss_range loss, json_object *row) {
    doc_set_double(row, "loss_low", loss.low);
    doc_set_double(row, "loss_high", loss.high);
}

static void describe(const struct sample_counts *counts, const struct contended_line *line, json_object *row) {
    const struct candidate_line *candidate = line->evidence;
    struct sharing_result result = line->sharing;
    bool by_hardware = result.method == METHOD_HARDWARE;
    bool has_operations = by_hardware || candidate->loads || candidate->stores;
    g_autofree char *advice = advice_for(candidate, result);
    doc_set_string(row, "kind", sharing_kind_name(result.sharing));
    doc_set_string(row, "method", by_hardware ? "hardware" : "timer");
    doc_set_bool(row, "watched", result.method == METHOD_WATCH);
    row_set_address(row, "address", candidate->address);
    doc_set_int(row, "lines", result.lines);
    doc_set_string(row, "symbol", advice_main_access(candidate)->variable);
    doc_set_string(row, "type", advice_main_access(candidate)->type);
    doc_set_string(
        row, "field",
        candidate->is_spread && advice_main_access(candidate)->variable ? NULL : advice_main_access(candidate)->field);
    doc_set_string(row, "mapping", candidate->mapping);
    row_set_address(row, "mapping_offset", candidate->mapping_offset);
    set_ids(row, "pids", candidate->pids);
    doc_set_double(row, "share", line->share);
    describe_loss(line->loss, row);
    row_set_if(row, "stall_ns", counts->samples, candidate->stall_ns);
    doc_set_int(row, "samples", candidate->stall_samples + candidate->loads + candidate->stores);
    doc_set_int(row, "pairs", result.pairs);
    row_set_if(row, "hitm", has_operations, candidate->hitm);
    row_set_if(row, "loads", has_operations, candidate->loads);
    row_set_if(row, "stores", has_operations, candidate->stores);
    doc_set_string(row, "advice", advice);
    json_object *layout = doc_add_list(row, "layout");
    for (unsigned i = 0; i < candidate->layout->len; i++) {
        const struct line_member *member = &g_array_index(candidate->layout, struct line_member, i);
        json_object *item = doc_append_map(layout);
        doc_set_int(item, "offset", member->offset);
        doc_set_int(item, "size", member->size);
        doc_set_string(item, "field", member->field);
    }

    json_object *accesses = doc_add_list(row, "accesses");
    for (unsigned i = 0; i < candidate->accesses->len; i++)
        describe_access(candidate, candidate->accesses->pdata[i], doc_append_map(accesses));
    ROWS_SORT(accesses, "offset", "-write", "-samples", "function", "line", "library_function", "size", "file");
}

static void describe_quality(const struct sample_counts *counts, json_object *quality) {
    doc_set_int(quality, "samples", counts->samples ?: counts->memory_samples);
    doc_set_string(quality, "sample_event",
                   counts->samples          ? "cpu-clock"
                   : counts->memory_samples ? "memory operations"
                                            : NULL);
    row_set_share(quality, "unrecovered_share", (double)counts->unrecovered,
                  (double)(counts->samples ?: counts->memory_samples));
    doc_set_int(quality, "watch_hits", counts->watchpoint_hits);
    row_set_if(quality, "loads", counts->memory_samples, counts->loads);
    row_set_if(quality, "stores", counts->memory_samples, counts->stores);
    row_set_if(quality, "local_hitm", counts->memory_samples, counts->local_hitm);
    row_set_if(quality, "remote_hitm", counts->memory_samples, counts->remote_hitm);
}

static void describe_buckets(const struct time_buckets *buckets, const struct candidate_line *candidate,
                             json_object *row) {
    g_autoptr(GArray) intervals = NULL, times = NULL;
    for (unsigned i = 0; i < candidate->line_samples[METHOD_TIMER]->len; i++) {
        const struct line_sample *sample = &g_array_index(candidate->line_samples[METHOD_TIMER], struct line_sample, i);
        if (sample->stalled)
            time_buckets_add_interval(&intervals, buckets, sample->time_ns - sample->period_ns, sample->time_ns);
    }
    /* Hardware samples have no duration, so each counts as 1 ns. */
    for (unsigned i = 0; !candidate->stall_ns && i < candidate->line_samples[METHOD_HARDWARE]->len; i++) {
        int64_t time_ns = g_array_index(candidate->line_samples[METHOD_HARDWARE], struct line_sample, i).time_ns;
        time_buckets_add_interval(&intervals, buckets, time_ns, time_ns + 1);
    }
    time_buckets_sum(intervals, 1, &times);
    row_set_bucket_times(row, times);
}

int query_contention(const struct request *request, struct answer *answer, GError **error) {
    g_autoptr(contention_result) result = NULL;
    int r = contention_analyze(request, answer, &result, error);
    if (r != 0)
        return r;
    for (unsigned i = 0; i < result->lines->len; i++) {
        const struct contended_line *line = &g_array_index(result->lines, struct contended_line, i);
        json_object *row = doc_append_map(answer->rows);
        describe(&result->evidence->counts, line, row);
        if (request->buckets.bucket_ns)
            describe_buckets(&request->buckets, line->evidence, row);
    }
    describe_quality(&result->evidence->counts, answer->quality);
    doc_set_string(answer->doc, "verdict", contention_verdict_name(result->verdict));
    doc_set_double(answer->doc, "share", result->share);
    describe_loss(result->loss, answer->doc);
    if (request->contention.fail_above.is_set) {
        g_autofree char *doubt = NULL;
        doc_set_bool(answer->doc, "gate_failed",
                     contention_exceeds(result, request->contention.fail_above.value, &doubt));
        doc_set_string(answer->doc, "gate_reason", doubt);
    }
    ANSWER_COLUMNS(answer, {"kind"}, {"method"}, {"watched"}, {"address"}, {"lines"}, {"symbol"}, {"mapping"},
                   {"mapping_offset"}, {"pids"}, {"share"}, {"stall_ns"}, {"samples"}, {"pairs"}, {"hitm"}, {"loads"},
                   {"stores"}, {"advice"}, {"accesses"}, {"type"}, {"field"}, {"loss_low"}, {"loss_high"}, {"layout"});
    return 0;
}
