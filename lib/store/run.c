#include "store/run.h"

#include "base/fd.h"
#include "store/run_index.h"
#include "store/segment.h"

/* Runs that were open at one time are among so many newest, as good as always. */
enum {
    OPEN_RUNS_SOUGHT = 64
};

/* More than Linux supports. */
enum {
    CPUS_MAX = 1 << 14
};

void run_free(struct run *run) {
    if (run)
        json_object_put(run->doc);
    g_free(run);
}

void run_encode(const struct run *run, struct bytes *out) {
    struct block_info info = {
        .start_ns = run->start_ns, .end_ns = run->end_ns, .wall_offset_ns = run->wall_offset_ns, .boot = run->boot};
    block_encode_document(info, run->doc, out);
}

int run_write(struct retention *retention, const struct run *run) {
    auto_bytes struct bytes contents = {0};
    run_encode(run, &contents);
    int r = retention_write_run(retention, run->id, &contents);
    if (r == 0)
        run_index_add(retention, run);
    return r;
}

int run_append_iteration(struct retention *retention, const struct run *run, json_object *iteration) {
    auto_bytes struct bytes contents = {0};
    block_encode_document((struct block_info){0}, iteration, &contents);
    return retention_append_to_run(retention, run->id, &contents);
}

/* Stops at a block that is being written, or is damaged. */
static void read_appended_iterations(int fd, uint64_t offset, json_object *iterations) {
    uint64_t weight = 0;
    for (struct block_info info;
         json_object_is_type(iterations, json_type_array) && doc_length(iterations) < RUN_ITERATIONS_MAX;
         offset += info.size) {
        auto_bytes struct bytes cbor = {0};
        json_object *iteration = NULL;
        if (block_read(fd, offset, NULL, &cbor, &info) < 0 || info.type != BLOCK_DOCUMENT)
            return;
        struct span input = span_of(cbor.data, cbor.size);
        weight += doc_weigh(input);
        if (weight > DOC_WEIGHT_MAX || doc_decode(&input, &iteration) < 0)
            return;
        json_object_array_add(iterations, iteration);
    }
}

int run_read(const struct store *store, uint32_t id, struct run **ret_run) {
    g_autofree char *name = store_run_name(id);
    json_object *doc = NULL;
    struct block_info info;
    auto_fd int fd = store_open_file(store, name);
    int r = fd < 0 ? fd : block_read_document(fd, &doc, &info);
    if (r < 0)
        return r;
    if (!info.end_ns)
        read_appended_iterations(fd, info.size, doc_get(doc, "iterations"));
    *ret_run = g_new(struct run, 1);
    **ret_run = (struct run){id, doc, info.boot, info.wall_offset_ns, info.start_ns, info.end_ns};
    return 0;
}

bool run_has_stale_results(json_object *iteration) {
    return g_str_has_prefix(doc_string(iteration, "results_note") ?: "", RUN_STALE_RESULTS_NOTE);
}

static struct idset *cpus_in(const char *list) {
    g_autoptr(idset) cpus = NULL;
    return list && idset_parse(list, &cpus, NULL) == 0 && cpus->count <= CPUS_MAX ? g_steal_pointer(&cpus) : NULL;
}

struct idset *run_online_cpus(const struct run *run) {
    return cpus_in(doc_string(doc_get(run->doc, "host"), "online_cpus"));
}

struct idset *run_recorded_cpus(const struct run *run) {
    return cpus_in(doc_string(run->doc, "recorded_cpus"));
}

GArray *run_list(const struct store *store) {
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GPtrArray) names = store_list_folder(store, STORE_RUNS);
    for (unsigned i = 0; names && i < names->len; i++) {
        uint32_t id = 0;
        if (store_parse_run_name(names->pdata[i], &id))
            g_array_append_val(ids, id);
    }
    return ids;
}

static int64_t end_of_data(const struct store *store, const struct run *run) {
    json_object *iterations = doc_get(run->doc, "iterations");
    int64_t end_ns = MAX(run->start_ns, doc_int(doc_at(iterations, doc_length(iterations) - 1), "end_ns"));
    g_autoptr(idset) shards = store_list_shards(store);
    for (unsigned i = 0; i < shards->count * RING_COUNT; i++) {
        g_autoptr(GPtrArray) segments = segment_list(store, shards->ids[i / RING_COUNT], i % RING_COUNT);
        const struct segment *last = segments->len ? segments->pdata[segments->len - 1] : NULL;
        if (last && memcmp(&last->boot, &run->boot, sizeof run->boot) == 0)
            end_ns = MAX(end_ns, last->end_ns);
    }
    return end_ns;
}

void run_close_abandoned(const struct store *store, struct retention *retention) {
    g_autoptr(GArray) ids = run_list(store);
    for (unsigned i = ids->len - MIN(ids->len, OPEN_RUNS_SOUGHT); i < ids->len; i++) {
        g_autoptr(run) run = NULL;
        if (run_read(store, g_array_index(ids, uint32_t, i), &run) < 0 || run->end_ns)
            continue;
        run->end_ns = end_of_data(store, run);
        doc_set_bool(run->doc, "finished", false);
        run_write(retention, run);
    }
}
