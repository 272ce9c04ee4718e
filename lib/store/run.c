#include "store/run.h"

#include "base/fd.h"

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

static struct idset *parse_cpu_list(const char *list) {
    g_autoptr(idset) cpus = NULL;
    return list && idset_parse(list, &cpus, NULL) == 0 && cpus->count <= CPUS_MAX ? g_steal_pointer(&cpus) : NULL;
}

struct idset *run_online_cpus(const struct run *run) {
    return parse_cpu_list(doc_string(doc_get(run->doc, "host"), "online_cpus"));
}

struct idset *run_recorded_cpus(const struct run *run) {
    return parse_cpu_list(doc_string(run->doc, "recorded_cpus"));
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
