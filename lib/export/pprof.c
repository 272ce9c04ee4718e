/* pprof's gzipped profile. Each string and sample is written when it is first needed, and no sample is kept. */
#include <fcntl.h>
#include <zlib.h>

#include "base/error.h"
#include "base/order.h"
#include "base/text.h"
#include "base/u128_map.h"
#include "export/formats.h"
#include "export/pprof.pb-c.h"
#include "export/profile_reader.h"
#include "export/protobuf.h"
#include "query/answer/quality_text.h"

#define BASE(name) .base = {&pprof__##name##__descriptor}
#define PUT(pprof, ...) put(pprof, &(Pprof__Profile){BASE(profile), __VA_ARGS__})

struct pprof_mapping {
    Pprof__Mapping message;
    int64_t own_ns; /* of the stacks whose innermost frame outside the libraries is here */
};

struct pprof {
    gzFile file;
    struct bytes encoded;
    const char *host;
    GHashTable *strings;
    struct u128_map functions, locations, mapping_ids;
    GArray *mappings, *stack;
    GPtrArray *frames; /* the innermost location of each Location, in the order of their ids */
};

/* zlib remembers a failure until the file is closed. */
static void put(struct pprof *pprof, const Pprof__Profile *part) {
    pprof->encoded.size = 0;
    protobuf_append(&pprof->encoded, &part->base);
    gzwrite(pprof->file, pprof->encoded.data, (unsigned)pprof->encoded.size);
}

/* pprof prints names to a terminal unescaped, so they are escaped here. */
static int64_t string_of(struct pprof *pprof, const char *text) {
    void *position = NULL;
    text = text ?: "";
    if (!g_hash_table_lookup_extended(pprof->strings, text, NULL, &position)) {
        g_autofree char *printable = text_printable(text);
        PUT(pprof, .string_table = printable);
        position = GUINT_TO_POINTER(g_hash_table_size(pprof->strings));
        g_hash_table_insert(pprof->strings, g_strdup(text), position);
    }
    return GPOINTER_TO_UINT(position);
}

/* system_name is left out, since pprof would then shorten the name, and differ from `top`. */
static uint64_t function_of(struct pprof *pprof, const struct source_location *location) {
    uint32_t *id = u128_map_at(&pprof->functions, (uintptr_t)location->function, (uintptr_t)location->file);
    if (!*id) {
        *id = (uint32_t)pprof->functions.count;
        PUT(pprof,
            .function = &(Pprof__Function){BASE(function), .id = *id, .name = string_of(pprof, location->function),
                                           .filename = string_of(pprof, location->file)});
    }
    return *id;
}

/* Addresses are relative to the binary, so each binary is mapped whole at 0. */
static struct pprof_mapping *mapping_of(struct pprof *pprof, const struct source_location *location) {
    uint32_t *id = u128_map_at(&pprof->mapping_ids, (uintptr_t)location->module, (uintptr_t)location->symbols);
    if (!*id) {
        *id = pprof->mappings->len + 1;
        struct pprof_mapping mapping = {
            {BASE(mapping), .id = *id, .memory_limit = UINT64_MAX, .filename = string_of(pprof, location->module),
             .build_id = string_of(pprof, location->symbols->build_id), .has_functions = true}};
        g_array_append_val(pprof->mappings, mapping);
    }
    return &g_array_index(pprof->mappings, struct pprof_mapping, *id - 1);
}

/* The id of a frame's Location, given its innermost inlined location. */
static uint64_t location_of(struct pprof *pprof, const struct source_location *location) {
    uint32_t *id = u128_map_at(&pprof->locations, (uintptr_t)location, 0);
    if (*id)
        return *id;
    *id = (uint32_t)pprof->locations.count;
    g_ptr_array_add(pprof->frames, (void *)location);
    Pprof__Mapping *mapping = &mapping_of(pprof, location)->message;
    if (location->file)
        mapping->has_filenames = mapping->has_line_numbers = mapping->has_inline_frames = true;
    return *id;
}

/* Ids are string labels: pprof drops a numeric label that is 0, and profile servers drop all numeric labels. */
static void add_stack(void *context, const struct stack_totals *totals) {
    struct pprof *pprof = context;
    g_array_set_size(pprof->stack, 0);
    for (unsigned i = 0; i < totals->depth; i++)
        if (i == 0 || !totals->locations[i - 1]->outer)
            g_array_append_vals(pprof->stack, &(uint64_t){location_of(pprof, totals->locations[i])}, 1);
    const struct source_location *own = stack_totals_own_part(*totals).locations[0];
    mapping_of(pprof, own)->own_ns += own->is_library ? 0 : totals->weight_ns;

    const struct task_info *task = totals->ref->info;
    g_autofree char *cpu = g_strdup_printf("%u", totals->cpu), *tid = g_strdup_printf("%u", task->tid),
                    *pid = g_strdup_printf("%u", task->pid);
    const char *const pairs[][2] = {{"host", pprof->host},
                                    {"cpu", totals->cpu == STACK_ANY_CPU ? NULL : cpu},
                                    {"thread", task->tid || task->hidden ? task->comm : NULL},
                                    {"process", task->process_comm ?: task->comm},
                                    {"tid", task->hidden || !task->tid ? NULL : tid},
                                    {"pid", task->hidden || !task->pid ? NULL : pid}};
    Pprof__Label labels[G_N_ELEMENTS(pairs)], *list[G_N_ELEMENTS(pairs)];
    size_t count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        labels[i] =
            (Pprof__Label){BASE(label), .key = string_of(pprof, pairs[i][0]), .str = string_of(pprof, pairs[i][1])};
        if (labels[i].str)
            list[count++] = &labels[i];
    }
    PUT(pprof, .sample = &(Pprof__Sample){BASE(sample), .n_location_id = pprof->stack->len,
                                          .location_id = (void *)pprof->stack->data, .n_value = 2,
                                          .value = (int64_t[]){totals->samples, totals->weight_ns}, .n_label = count,
                                          .label = list});
}

static int compare_mappings(const void *left, const void *right) {
    const struct pprof_mapping *a = *(void *const *)left, *b = *(void *const *)right;
    return ORDER_OF(b->own_ns, a->own_ns);
}

/* pprof treats the first mapping as the main program, and Parca requires that ids count up from 1. So a mapping gets
 * its final id only here. */
static void add_mappings(struct pprof *pprof) {
    g_autoptr(GPtrArray) ranked = g_ptr_array_new();
    for (unsigned i = 0; i < pprof->mappings->len; i++)
        g_ptr_array_add(ranked, &g_array_index(pprof->mappings, struct pprof_mapping, i));
    g_ptr_array_sort(ranked, compare_mappings);
    for (unsigned i = 0; i < ranked->len; i++) {
        struct pprof_mapping *mapping = ranked->pdata[i];
        mapping->message.id = i + 1;
        PUT(pprof, .mapping = &mapping->message);
    }
}

static void add_locations(struct pprof *pprof) {
    for (unsigned i = 0; i < pprof->frames->len; i++) {
        const struct source_location *location = pprof->frames->pdata[i];
        uint64_t mapping_id = mapping_of(pprof, location)->message.id, address = location->address;
        g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
        for (const struct source_location *level = location; level; level = level->outer) {
            Pprof__Line line = {BASE(line), .function_id = function_of(pprof, level), .line = level->line};
            g_ptr_array_add(lines, g_memdup2(&line, sizeof line));
        }
        PUT(pprof,
            .location = &(Pprof__Location){BASE(location), .id = i + 1, .mapping_id = mapping_id, .address = address,
                                           .n_line = lines->len, .line = (Pprof__Line **)lines->pdata});
    }
}

static void add_summary(struct pprof *pprof, const struct profile_reader *reader) {
    const struct query_plan *plan = reader->plan;
    Pprof__ValueType count = {BASE(value_type), .type = string_of(pprof, "samples"), .unit = string_of(pprof, "count")};
    Pprof__ValueType time = {BASE(value_type), .type = string_of(pprof, "cpu"),
                             .unit = string_of(pprof, "nanoseconds")};
    PUT(pprof, .n_sample_type = 2, .sample_type = (Pprof__ValueType *[]){&count, &time}, .has_time_nanos = true,
        .time_nanos = plan->start_ns, .has_duration_nanos = true,
        .duration_nanos = plan_selected_ns(plan, plan->start_ns, plan->end_ns), .period_type = &time,
        .has_period = reader->samples > 0, .period = reader->weight_ns / MAX(reader->samples, 1));
}

/* pprof prints comments above every report. */
static void add_comments(struct pprof *pprof, const struct answer *answer) {
    g_autoptr(GPtrArray) lines = quality_text_lines(answer->quality);
    for (unsigned i = 0; i < lines->len; i++)
        PUT(pprof, .n_comment = 1, .comment = &(int64_t){string_of(pprof, lines->pdata[i])});
}

static void pprof_clear(struct pprof *pprof) {
    bytes_clear(&pprof->encoded);
    g_hash_table_unref(pprof->strings);
    u128_map_clear(&pprof->functions);
    u128_map_clear(&pprof->locations);
    u128_map_clear(&pprof->mapping_ids);
    g_array_unref(pprof->mappings);
    g_array_unref(pprof->stack);
    g_ptr_array_unref(pprof->frames);
}

int export_pprof(const struct request *request, FILE *out, struct answer *answer, GError **error) {
    __attribute__((cleanup(profile_reader_clear))) struct profile_reader reader = {0};
    int r = profile_reader_open(&reader, request, BY_THREAD, SYMBOLIZE_LINES, answer, error);
    if (r != 0)
        return r;
    __attribute__((cleanup(pprof_clear))) struct pprof pprof = {
        .file = gzdopen(fcntl(fileno(out), F_DUPFD_CLOEXEC, 0), "w"),
        .host = doc_string(answer->window, "host"),
        .strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .mappings = g_array_new(FALSE, FALSE, sizeof(struct pprof_mapping)),
        .frames = g_ptr_array_new(),
        .stack = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    if (!pprof.file)
        return error_errno(error, "cannot write the output");
    string_of(&pprof, "");
    profile_reader_read(&reader, add_stack, &pprof);
    add_mappings(&pprof);
    add_locations(&pprof);
    add_summary(&pprof, &reader);
    add_comments(&pprof, answer);
    int status = gzflush(pprof.file, Z_FINISH);
    if (gzclose(pprof.file) != Z_OK || status != Z_OK)
        return error_errno(error, "cannot write the output");
    return 0;
}
