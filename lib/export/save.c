#include "export/save.h"

#include "base/error.h"
#include "base/fd.h"
#include "export/segment_filter.h"
#include "query/plan/missing_data.h"
#include "query/plan/plan_open.h"
#include "store/bundle_writer.h"
#include "store/object.h"
#include <sys/stat.h>
#include <sys/xattr.h>

static void set_time(json_object *flags, const char *key, int64_t wall_ns) {
    g_autofree char *text = clock_format_rfc3339(wall_ns);
    doc_set_string(flags, key, text);
}

/* Stores the flags that reproduce the selection, on another day and as another user. */
static int add_marker(struct bundle_writer *writer, const struct query_plan *plan, const struct request *request) {
    g_autoptr(json_object) flags = json_object_new_object();
    static const char *const kept[] = {"iteration", "phase", "pid", "only-threads", "comm", "cgroup", "cpu", "event"};
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        if (selection_flag(&plan->selection, kept[i]))
            doc_set_string(flags, kept[i], selection_flag(&plan->selection, kept[i]));
    if (request->selection.all_tasks || plan->saved.all_tasks)
        doc_set_bool(flags, "all-tasks", true);
    g_autofree char *run = plan->run ? g_strdup_printf("%u", plan->run->id) : NULL;
    if (run)
        doc_set_string(flags, "run", run);
    g_autoptr(idset) cpus = idset_new();
    for (const struct shard *shard = plan->shards; shard < plan->shards + plan->shard_count; shard++)
        if (shard->selected)
            idset_add(cpus, shard->cpu);
    g_autofree char *list = idset_format(cpus);
    if (plan->selection.shards && cpus->count) /* shard numbers differ in the saved file */
        doc_set_string(flags, "cpu", list);
    if (plan->selection.since_ns != INT64_MIN)
        set_time(flags, "since", plan->selection.since_ns);
    if (plan->selection.until_ns != INT64_MAX)
        set_time(flags, "until", plan->selection.until_ns);
    auto_bytes struct bytes marker = {0};
    store_encode_marker(0, flags, &marker);
    return bundle_writer_add(writer, STORE_MARKER, &marker);
}

static int add_run(struct bundle_writer *writer, const struct run *run) {
    g_autofree char *name = store_run_name(run->id);
    auto_bytes struct bytes contents = {0};
    json_object_object_del(run->doc, "bundle");
    run_encode(run, &contents);
    return bundle_writer_add(writer, name, &contents);
}

static int add_damaged_run(struct bundle_writer *writer, const struct query_plan *plan, uint32_t id) {
    g_autofree char *name = store_run_name(id);
    auto_bytes struct bytes contents = {0};
    block_encode_damaged(&(struct block_info){BLOCK_DOCUMENT}, &contents);
    answer_note(plan->answer, "the file of run %u is damaged", id);
    return bundle_writer_add(writer, name, &contents);
}

/* Without --run, adds the runs that lie wholly in the selection. Damaged runs that follow one of those are added too,
 * so that an earlier run is not mistaken for the latest. */
static int add_runs(struct bundle_writer *writer, const struct query_plan *plan) {
    if (plan->run)
        return add_run(writer, plan->run);
    g_autoptr(GArray) ids = run_list(plan->store);
    bool has_added_run = false;
    int r = 0;
    for (unsigned i = 0; r == 0 && !plan->filters_tasks && i < ids->len; i++) {
        g_autoptr(run) run = NULL;
        int read = run_read(plan->store, g_array_index(ids, uint32_t, i), &run);
        if (read != 0 && read != -ENOENT && has_added_run) {
            r = add_damaged_run(writer, plan, g_array_index(ids, uint32_t, i));
        } else if (read == 0 && !doc_bool(run->doc, "bundle") &&
                   run->start_ns + run->wall_offset_ns >= plan->selection.since_ns &&
                   MAX(run->start_ns, run->end_ns) + run->wall_offset_ns <= plan->selection.until_ns) {
            r = add_run(writer, run);
            has_added_run = true;
        }
    }
    return r;
}

static int add_segments(struct bundle_writer *writer, struct query_plan *plan, const struct shard *shard,
                        GHashTable *objects) {
    uint64_t size_before = writer->size;
    int r = 0;
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++) {
        for (unsigned i = 0; r == 0 && i < shard->full_ranges[ring]->len; i++) {
            const struct segment_range *range = &g_array_index(shard->full_ranges[ring], struct segment_range, i);
            g_autofree char *name = store_segment_name(shard->cpu, ring, range->segment->generation);
            auto_bytes struct bytes contents = {0};
            segment_filter_write(plan, range, objects, &contents);
            r = contents.size ? bundle_writer_add(writer, name, &contents) : 0;
        }
    }
    if (r < 0 || writer->size > size_before)
        return r;
    /* A bundle cannot hold an empty folder, and without the shard's folder the CPU's gap would not show. */
    g_autofree char *folder = store_shard_name(shard->cpu), *name = g_build_filename(folder, "empty", NULL);
    return bundle_writer_add(writer, name, &(struct bytes){0});
}

static int compare_keys(const void *left, const void *right) {
    return strcmp(left, right);
}

/* Whether some who can read the store cannot read the file. */
static bool is_private(const struct store *store, const char *name) {
    auto_fd int fd = g_str_has_suffix(name, ".code") ? store_open_file(store, name) : -ENOENT;
    struct stat status;
    return fd != -ENOENT && (fstat(fd, &status) < 0 || !(status.st_mode & S_IRGRP) ||
                             fgetxattr(fd, "system.posix_acl_access", NULL, 0) > 0);
}

/* Symbols come before debug info and code, so that a truncated file loses the least. */
static int add_objects(struct bundle_writer *writer, const struct query_plan *plan, GHashTable *objects,
                       bool omits_private_code) {
    g_autoptr(GList) keys = g_list_sort(g_hash_table_get_keys(objects), compare_keys);
    for (enum object_part part = 0; part < OBJECT_PART_COUNT; part++) {
        for (const GList *key = keys; key; key = key->next) {
            g_autofree char *name = object_file_name(key->data, part);
            bool is_wanted = name && !(omits_private_code && is_private(plan->store, name));
            int r = is_wanted ? bundle_writer_copy(writer, plan->store, name) : 0;
            if (r == -EACCES && part == OBJECT_CODE)
                answer_note(plan->answer, "code that only other users may read was left out");
            else if (r < 0 && r != -ENOENT)
                return r;
        }
    }
    return 0;
}

int save_selection(const struct request *request, int out_fd, struct answer *answer, GError **error) {
    g_autoptr(query_plan) plan = NULL;
    struct rollup_needs needs = {.reads_summary = !request->export.allows_partial,
                                 .lacking = selection_names_tasks(&request->selection) ? "a selection of tasks"
                                            : request->selection.iteration             ? "--iteration"
                                                                                       : NULL};
    int r = plan_open_with_rollups(request, RING_BIT(RING_COUNT) - 1, needs, answer, &plan, error);
    if (r != 0)
        return r;
    bool has_data = false;
    for (const struct shard *shard = plan->shards; shard < plan->shards + plan->shard_count; shard++)
        for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
            has_data |= shard->selected && shard->segment_ranges[ring]->len;
    if (!has_data && !plan->run)
        return error_set(error, ENODATA, "nothing was recorded in the selected time");
    bool lacks_samples = !plan->has_summary && missing_data_has_aged_out(plan, RING_SAMPLES);
    if (lacks_samples && !request->export.allows_partial)
        return error_set(error, ENODATA, "samples of run %u have aged out of the store; --partial saves what is left",
                         plan->run->id);
    if (!has_data && !plan->has_summary)
        answer_note(answer, "the run's samples and switches are no longer in the store; only its summary is saved");
    else if (has_data && (lacks_samples || missing_data_has_aged_out(plan, RING_SCHED)))
        answer_note(answer, "%s of the run have aged out, and are a gap in the saved file",
                    lacks_samples ? "samples" : "switches");

    g_autoptr(GHashTable) objects = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    auto_bundle_writer struct bundle_writer writer = {.spool_fd = -1};
    r = bundle_writer_open(&writer) ?: add_marker(&writer, plan, request) ?: add_runs(&writer, plan);
    for (const struct shard *shard = plan->shards; r == 0 && shard < plan->shards + plan->shard_count; shard++)
        r = shard->selected ? add_segments(&writer, plan, shard, objects) : 0;
    g_autofree char *summary = plan->has_summary ? store_summary_name(plan->run->id) : NULL;
    if (r == 0)
        r = summary ? bundle_writer_copy(&writer, plan->store, summary)
                    : add_objects(&writer, plan, objects, request->export.omits_private_code);
    if (r < 0)
        return error_set(error, -r, "cannot gather the data in %s: %s; set TMPDIR to another folder", g_get_tmp_dir(),
                         g_strerror(-r));
    r = bundle_writer_finish(&writer, out_fd);
    return r < 0 ? error_set(error, -r, "cannot write the file: %s", g_strerror(-r)) : 0;
}
