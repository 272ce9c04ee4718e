#include "writer/run_writer.h"

#include "store/run_index.h"
#include "store/segment.h"

/* Only this many of the newest runs are checked. An older one is almost never still open. */
enum {
    OPEN_RUNS_CHECKED = 64
};

static int write_index(struct retention *retention, json_object *index) {
    auto_bytes struct bytes contents = {0};
    block_encode_document((struct block_info){0}, index, &contents);
    return retention_write_run_index(retention, &contents);
}

static void add_to_index(struct retention *retention, const struct run *run) {
    g_autoptr(json_object) old = run_index_read(retention_store(retention)) ?: json_object_new_object();
    g_autoptr(json_object) index = run_index_with(old, run, retention_oldest_run(retention));
    if (index)
        write_index(retention, index);
}

int run_forget(struct retention *retention, uint32_t id) {
    g_autoptr(json_object) old = run_index_read(retention_store(retention)) ?: json_object_new_object();
    g_autoptr(json_object) index = run_index_without(old, id);
    int r = write_index(retention, index);
    if (r == 0)
        retention_forget_run(retention, id);
    return r;
}

int run_write(struct retention *retention, const struct run *run) {
    auto_bytes struct bytes contents = {0};
    run_encode(run, &contents);
    int r = retention_write_run(retention, run->id, &contents);
    if (r == 0)
        add_to_index(retention, run);
    return r;
}

int run_append_iteration(struct retention *retention, const struct run *run, json_object *iteration) {
    auto_bytes struct bytes contents = {0};
    block_encode_document((struct block_info){0}, iteration, &contents);
    return retention_append_to_run(retention, run->id, &contents);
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
    for (unsigned i = ids->len - MIN(ids->len, OPEN_RUNS_CHECKED); i < ids->len; i++) {
        g_autoptr(run) run = NULL;
        if (run_read(store, g_array_index(ids, uint32_t, i), &run) < 0 || run->end_ns)
            continue;
        run->end_ns = end_of_data(store, run);
        doc_set_bool(run->doc, "finished", false);
        run_write(retention, run);
    }
}
