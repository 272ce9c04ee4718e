#include "query/inspect/check.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "rollup/rollup_codec.h"
#include "store/bundle.h"
#include "store/object.h"
#include "store/rollup_files.h"
#include "store/run.h"
#include "store/run_index.h"
#include "store/verify.h"

/* The rings of a running daemon reach the disk at different moments. */
#define FLUSH_SKEW_NS (2 * NS_PER_S)

struct segment_file {
    uint32_t cpu;
    enum ring_kind ring;
    uint64_t generation;
    bool is_closed;
    int64_t start_ns, end_ns;
};

/* The time that one generation covers, over all CPUs. */
struct generation_span {
    enum ring_kind ring;
    struct coverage time;
};

struct checker {
    const struct store *store;
    const char *prefix; /* of the names of a bundle's members */
    struct answer *answer;
    GArray *segments;
    GHashTable *generations, *objects;
    GHashTable *summarized; /* by CPU: the coverage of its summaries */
    GHashTable *runs;       /* the set of run ids that tasks refer to; NULL in an import */
};

static json_object *add_fault(const struct checker *checker, const char *name, const char *kind, bool is_certain,
                              const char *effect) {
    json_object *row = doc_append_map(checker->answer->rows);
    g_autofree char *file = g_strconcat(checker->prefix, name, NULL);
    doc_set_string(row, "file", file);
    doc_set_string(row, "fault", kind);
    doc_set_bool(row, "certain", is_certain);
    doc_set_string(row, "effect", effect);
    for (const char *const *key = (const char *const[]){"offset", "bytes", "start", "duration_ns", NULL}; *key; key++)
        doc_set(row, *key, NULL);
    return row;
}

static void set_time(json_object *row, int64_t start_ns, int64_t end_ns) {
    if (start_ns <= 0 || end_ns <= start_ns)
        return;
    g_autofree char *start = clock_format_rfc3339(start_ns);
    doc_set_string(row, "start", start);
    doc_set_int(row, "duration_ns", end_ns - start_ns);
}

static const char *effect_in_segment(const struct fault *fault) {
    switch (fault->block_type) {
    case BLOCK_DOCUMENT:
        return "the host's name and SMT siblings are lost here";
    case BLOCK_DICTIONARY:
        return "some tasks and stacks of this segment have no names";
    case BLOCK_INDEX:
        return "none, but the segment is slower to read";
    case BLOCK_LOSS:
        return "a count of lost events is lost";
    case BLOCK_RECORDS:
        return "its records are a gap";
    default:
        return "records there are a gap, and names there are lost";
    }
}

/* `effect` is NULL for a segment. Returns false if the file cannot be opened, as when a daemon has just evicted it. */
static bool check_file(const struct checker *checker, const char *name, const char *effect,
                       struct verification *ret_verification) {
    auto_fd int fd = store_open_file(checker->store, name);
    if (fd < 0 && fd != -ENOENT)
        add_fault(checker, name, "unreadable", true, g_strerror(-fd));
    if (fd < 0)
        return false;
    struct verification found = *ret_verification = verify_file(fd);
    row_add(checker->answer->doc, "files", 1);
    row_add(checker->answer->doc, "blocks", (int64_t)found.blocks);
    row_add(checker->answer->doc, "bytes", (int64_t)found.size);
    for (unsigned i = 0; i < found.faults->len; i++) {
        const struct fault *fault = &g_array_index(found.faults, struct fault, i);
        json_object *row = add_fault(checker, name, fault->is_cut ? "cut short" : "damaged", effect || !fault->is_cut,
                                     effect ?: effect_in_segment(fault));
        doc_set_int(row, "offset", (int64_t)fault->offset);
        doc_set_int(row, "bytes", (int64_t)fault->size);
        if (!effect)
            set_time(row, fault->start_ns, fault->end_ns);
    }
    if (effect && !found.is_closed && !found.faults->len)
        add_fault(checker, name, "cut short", true, effect);
    return true;
}

static void *lookup_or_add(GHashTable *table, uint64_t number, void *(*make)(void)) {
    void *value = g_hash_table_lookup(table, GSIZE_TO_POINTER(number));
    if (!value)
        g_hash_table_insert(table, GSIZE_TO_POINTER(number), value = make());
    return value;
}

static void *make_generation(void) {
    return g_memdup2(&(struct generation_span){.time = {INT64_MAX, INT64_MIN}}, sizeof(struct generation_span));
}

static void *make_coverage(void) {
    return g_array_new(FALSE, FALSE, sizeof(struct coverage));
}

static void check_segment(struct checker *checker, struct segment_file file) {
    g_autofree char *name = store_segment_name(file.cpu, file.ring, file.generation);
    auto_verification struct verification found = {0};
    bool is_present = check_file(checker, name, NULL, &found);
    struct generation_span *generation = lookup_or_add(checker->generations, file.generation, make_generation);
    generation->ring = file.ring;
    for (unsigned i = 0; is_present && i < found.coverage->len; i++) {
        struct coverage time = g_array_index(found.coverage, struct coverage, i);
        file.start_ns = file.start_ns ?: time.start_ns;
        generation->time.start_ns = MIN(generation->time.start_ns, time.start_ns);
        generation->time.end_ns = MAX(generation->time.end_ns, file.end_ns = time.end_ns);
        if (file.ring == RING_SUMMARY)
            g_array_append_val(lookup_or_add(checker->summarized, file.cpu, make_coverage), time);
    }
    /* A single document block is a complete marker or run file, but only the start of a segment. */
    file.is_closed = !is_present || (found.is_closed && found.blocks > 1) || found.faults->len;
    g_array_append_val(checker->segments, file);
    if (!is_present)
        return;
    GHashTableIter objects;
    g_hash_table_iter_init(&objects, found.objects);
    for (void *key = NULL, *path = NULL; g_hash_table_iter_next(&objects, &key, &path);
         g_hash_table_iter_steal(&objects))
        g_hash_table_replace(checker->objects, key, path);
    GHashTableIter runs;
    g_hash_table_iter_init(&runs, found.runs);
    for (void *id = NULL; checker->runs && g_hash_table_iter_next(&runs, &id, NULL);)
        g_hash_table_add(checker->runs, id);
}

static void check_shard(struct checker *checker, uint32_t cpu) {
    g_autofree char *shard = store_shard_name(cpu);
    g_autoptr(GPtrArray) names = store_list_folder(checker->store, shard);
    if (!names)
        add_fault(checker, shard, "unreadable", true, g_strerror(errno));
    for (unsigned i = 0; names && i < names->len; i++) {
        struct segment_file file = {cpu};
        if (store_parse_segment_name(names->pdata[i], &file.ring, &file.generation))
            check_segment(checker, file);
    }
}

/* A CPU that was offline or not recorded has no summaries of that time either. */
static bool was_recording(const struct checker *checker, uint32_t cpu, int64_t time_ns) {
    const GArray *coverage = g_hash_table_lookup(checker->summarized, GSIZE_TO_POINTER(cpu));
    for (unsigned i = 0; coverage && i < coverage->len; i++)
        if (g_array_index(coverage, struct coverage, i).start_ns <= time_ns &&
            time_ns < g_array_index(coverage, struct coverage, i).end_ns)
            return true;
    return false;
}

/* A ring's segments begin and end together on all CPUs, so comparing them finds one that is short or absent. */
static void check_against_others(const struct checker *checker, uint32_t cpu) {
    g_autoptr(GHashTable) own = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < checker->segments->len; i++) {
        struct segment_file *file = &g_array_index(checker->segments, struct segment_file, i);
        if (file->cpu == cpu)
            g_hash_table_insert(own, GSIZE_TO_POINTER(file->generation), file);
    }
    GHashTableIter all;
    g_hash_table_iter_init(&all, checker->generations);
    const struct generation_span *generation = NULL;
    for (void *number = NULL; g_hash_table_iter_next(&all, &number, (void **)&generation);) {
        const struct segment_file *file = g_hash_table_lookup(own, number);
        int64_t from_ns = MAX(file ? file->end_ns : 0, generation->time.start_ns), to_ns = generation->time.end_ns;
        if ((file && file->is_closed) || from_ns >= to_ns ||
            (generation->ring != RING_SUMMARY && !was_recording(checker, cpu, from_ns + (to_ns - from_ns) / 2)))
            continue;
        g_autofree char *name = store_segment_name(cpu, generation->ring, GPOINTER_TO_SIZE(number));
        bool is_certain = generation->ring != RING_SUMMARY && to_ns - from_ns > FLUSH_SKEW_NS && file;
        set_time(add_fault(checker, name, file ? "cut short" : "missing", is_certain, "its records are a gap"), from_ns,
                 to_ns);
    }
}

static bool knows_generation_between(const struct checker *checker, const struct segment_file *before,
                                     const struct segment_file *after) {
    GHashTableIter all;
    g_hash_table_iter_init(&all, checker->generations);
    const struct generation_span *generation = NULL;
    for (void *number = NULL; g_hash_table_iter_next(&all, &number, (void **)&generation);)
        if (generation->ring == before->ring && GPOINTER_TO_SIZE(number) > before->generation &&
            GPOINTER_TO_SIZE(number) < after->generation)
            return true;
    return false;
}

/* Finds generations that are missing on all CPUs: gaps between segments at times that the summaries cover. */
static void check_against_summaries(const struct checker *checker) {
    const struct segment_file *files = (const void *)checker->segments->data;
    for (unsigned i = 1; i < checker->segments->len; i++) {
        const struct segment_file *before = &files[i - 1], *after = &files[i];
        int64_t from_ns = before->end_ns, to_ns = after->start_ns;
        if (before->cpu != after->cpu || before->ring != after->ring || !before->is_closed || from_ns <= 0 ||
            to_ns <= from_ns || to_ns - from_ns < NS_PER_MS ||
            !was_recording(checker, before->cpu, from_ns + (to_ns - from_ns) / 2) ||
            knows_generation_between(checker, before, after))
            continue;
        g_autofree char *shard = store_shard_name(before->cpu),
                        *name = g_strdup_printf("%s/%s-*.seg", shard, ring_kind_name(before->ring));
        set_time(add_fault(checker, name, "missing", false, "its records are a gap"), from_ns, to_ns);
    }
}

static void check_objects(struct checker *checker) {
    g_autoptr(GPtrArray) names = store_list_folder(checker->store, STORE_OBJECTS);
    for (unsigned i = 0; names && i < names->len; i++) {
        enum object_part part = OBJECT_SYMBOLS;
        g_autofree char *key = object_parse_file_name(names->pdata[i], &part), *name = object_file_name(key, part);
        if (!key)
            continue;
        const char *loss = part == OBJECT_CODE ? "instructions" : part >= OBJECT_DEBUG ? "lines" : "names";
        g_autofree char *effect =
            g_strdup_printf("the %s of %s are lost; delete this file and restart the daemon to archive them again",
                            loss, (char *)g_hash_table_lookup(checker->objects, key) ?: "a binary");
        auto_verification struct verification found = {0};
        /* This user may not be allowed to read archived code. */
        if (part != OBJECT_CODE || checker->store->bundle || faccessat(checker->store->fd, name, R_OK, AT_EACCESS) == 0)
            check_file(checker, name, effect, &found);
    }
    GHashTableIter wanted;
    g_hash_table_iter_init(&wanted, checker->objects);
    for (void *key = NULL, *path = NULL; g_hash_table_iter_next(&wanted, &key, &path);) {
        g_autofree char *name = object_file_name(key, OBJECT_SYMBOLS);
        g_autofree char *effect = g_strdup_printf("%s has no names", (char *)path ?: "a binary");
        if (name && !(names && g_ptr_array_find_with_equal_func(names, strchr(name, '/') + 1, g_str_equal, NULL)))
            add_fault(checker, name, "missing", false, effect);
    }
}

static void check_data(const struct store *store, const char *prefix, GHashTable *runs, struct answer *answer) {
    g_autoptr(GArray) segments = g_array_new(FALSE, FALSE, sizeof(struct segment_file));
    g_autoptr(GHashTable) generations = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) objects = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) summarized = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    struct checker checker = {store, prefix, answer, segments, generations, objects, summarized, runs};
    g_autoptr(idset) cpus = store_list_shards(store);
    if (store->lacks_marker)
        add_fault(&checker, STORE_MARKER, "damaged", true,
                  store->bundle ? "what was saved is no longer selected by default"
                                : "its budget is lost, and no daemon will open it; copy this file from another store");
    if (bundle_is_cut_short(store->bundle))
        add_fault(&checker, "", "cut short", true, "the members at its end are lost");
    progress_expect(answer->progress, cpus->count);
    for (unsigned i = 0; i < cpus->count; i++) {
        check_shard(&checker, cpus->ids[i]);
        progress_advance(answer->progress, 1);
    }
    for (unsigned i = 0; i < cpus->count; i++)
        check_against_others(&checker, cpus->ids[i]);
    if (!store->bundle)
        check_against_summaries(&checker);
    check_objects(&checker);
}

/* Reports the run's recorded CPUs that have no shard. `cpus` holds those that have one, or were already reported. */
static void check_run_shards(const struct checker *checker, const struct run *run, struct idset *cpus) {
    g_autoptr(idset) recorded = run->end_ns && !checker->store->bundle ? run_recorded_cpus(run) : NULL;
    for (unsigned i = 0; recorded && i < recorded->count; i++) {
        if (idset_contains(cpus, recorded->ids[i]))
            continue;
        g_autofree char *shard = store_shard_name(recorded->ids[i]);
        add_fault(checker, shard, "missing", false, "all records of this CPU are a gap");
        idset_add(cpus, recorded->ids[i]);
    }
}

static void check_rollups(const struct checker *checker, const char *name, const char *effect) {
    auto_verification struct verification found = {0};
    g_autoptr(rollup_set) set = NULL;
    if (check_file(checker, name, effect, &found) && found.is_closed && !found.faults->len &&
        rollup_set_read(checker->store, name, 0, INT64_MAX, &set) == -EBADMSG)
        add_fault(checker, name, "damaged", true, effect);
}

static void check_history(const struct checker *checker) {
    auto_rollup_index struct rollup_index index = rollup_index_read(checker->store);
    for (enum rollup_tier tier = 0; tier < TIER_COUNT; tier++) {
        FOR_EACH_ROLLUP_FILE (file, &index, tier) {
            g_autofree char *name = rollup_file_name(*file);
            size_t faults = doc_length(checker->answer->rows);
            check_rollups(checker, name, "its rollups are a gap");
            for (; faults < doc_length(checker->answer->rows); faults++)
                set_time(doc_at(checker->answer->rows, faults), file->start_ns, file->end_ns);
        }
    }
}

static void check_run(const struct checker *checker, uint32_t id, struct idset *cpus) {
    g_autofree char *name = store_run_name(id), *bundle = store_bundle_name(id),
                    *prefix = g_strconcat(bundle, "/", NULL);
    auto_verification struct verification found = {0};
    g_autoptr(run) run = NULL;
    g_autoptr(store) import = NULL;
    check_file(checker, name, "the run is lost, but its time can still be selected", &found);
    if (run_read(checker->store, id, &run) != 0)
        return;
    check_run_shards(checker, run, cpus);
    g_autofree char *summary = store_summary_name(id);
    check_rollups(checker, summary, "the run cannot be queried once its raw data has gone");
    bool is_import = doc_bool(run->doc, "bundle");
    if (!is_import && store_file_size(checker->store, bundle) < 0)
        return;
    int r = store_open_bundle(checker->store, id, &import, NULL);
    if (r == 0)
        check_data(import, prefix, NULL, checker->answer);
    else
        add_fault(checker, bundle, r == -ENOENT ? "missing" : "damaged", true,
                  is_import ? "the run's data is lost; import it again" : "the run is thinned to its summary");
}

static void add_missing_runs(const struct checker *checker, uint32_t first, uint32_t last) {
    g_autofree char *name = store_run_name(first);
    g_autofree char *effect = first == last
                                  ? g_strdup_printf("run %u is lost, or was never written", first)
                                  : g_strdup_printf("runs %u to %u are lost, or were never written", first, last);
    add_fault(checker, name, "missing", false, effect);
}

/* Run ids are consecutive and the oldest runs are evicted first, so a skipped id is a missing run. So is an id
 * beyond the newest run that a task or the index refers to. */
static void check_run_ids(const struct checker *checker, const GArray *present) {
    const uint32_t *ids = (const void *)present->data;
    g_autoptr(json_object) index = run_index_read(checker->store);
    bool are_all_kept = true; /* eviction passes over kept runs */
    for (unsigned i = 1; i < present->len; i++) {
        g_autofree char *kept = store_kept_name(ids[i - 1]);
        are_all_kept = are_all_kept && store_file_size(checker->store, kept) >= 0;
        uint32_t first = ids[i - 1] + 1, last = ids[i] - 1;
        while (first <= last && run_index_is_forgotten(index, first))
            first++;
        while (first <= last && run_index_is_forgotten(index, last))
            last--;
        if (!are_all_kept && first <= last)
            add_missing_runs(checker, first, last);
    }
    if (run_index_newest(index))
        g_hash_table_add(checker->runs, GUINT_TO_POINTER(run_index_newest(index)));
    GHashTableIter named;
    g_hash_table_iter_init(&named, checker->runs);
    for (void *key = NULL; g_hash_table_iter_next(&named, &key, NULL);) {
        uint32_t id = GPOINTER_TO_UINT(key);
        if ((!present->len || id > ids[present->len - 1]) && !run_index_is_forgotten(index, id))
            add_missing_runs(checker, id, id);
    }
}

int query_check(const struct request *request, struct answer *answer, GError **error) {
    g_autoptr(store) store = NULL;
    int r = store_open(request->store, &store, error);
    if (r != 0)
        return r;
    for (const char *const *key = (const char *const[]){"files", "blocks", "bytes", NULL}; *key; key++)
        doc_set_int(answer->doc, *key, 0);
    g_autoptr(GHashTable) named_runs = g_hash_table_new(NULL, NULL);
    const struct checker checker = {store, "", answer, .runs = named_runs};
    check_data(store, "", named_runs, answer);
    check_history(&checker);
    g_autoptr(GArray) runs = run_list(store);
    g_autoptr(idset) cpus = store_list_shards(store);
    for (unsigned i = 0; i < runs->len; i++)
        check_run(&checker, g_array_index(runs, uint32_t, i), cpus);
    auto_verification struct verification index = {0};
    if (!store->bundle) { /* a saved file has only the runs that were selected */
        check_run_ids(&checker, runs);
        check_file(&checker, STORE_RUN_INDEX, "an older run can be mistaken for a deleted one", &index);
    }
    ROWS_SORT(answer->rows, "file", "offset");
    bool is_damaged = false;
    for (size_t i = 0; i < doc_length(answer->rows); i++)
        is_damaged |= doc_bool(doc_at(answer->rows, i), "certain");
    doc_set_string(answer->doc, "verdict", is_damaged ? "damaged" : doc_length(answer->rows) ? "incomplete" : "intact");
    ANSWER_COLUMNS(answer, {"file", "FILE"}, {"fault", "FAULT"}, {"certain", "CERTAIN"},
                   {"offset", "OFFSET", COLUMN_ID}, {"bytes"}, {"start", "FROM", COLUMN_TIME},
                   {"duration_ns", "FOR", COLUMN_DURATION}, {"effect", "EFFECT"});
    return 0;
}
