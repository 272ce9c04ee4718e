#include "export/flame_stacks.h"

#include "base/order.h"
#include "base/u128_map.h"
#include "query/plan/grouping.h"

/* A call path: a frame, and the number of the path that leads to it, or 0. */
struct path {
    const struct flame_frame *frame;
    uint32_t caller;
};

struct leaf {
    struct group group;
    uint32_t path;
    int64_t samples, weight_ns;
};

/* Task names are final only after all data is read, so stacks are first added up by task. */
struct flame_builder {
    struct flame_stacks *flames;
    unsigned by;
    struct u128_map location_paths, path_numbers, leaf_numbers;
    GArray *paths, *leaves;
};

static int compare_frames(const struct flame_frame *a, const struct flame_frame *b) {
    return strcmp(a->name, b->name) ?: g_strcmp0(a->module, b->module) ?: (int)a->kind - (int)b->kind ?: a->is_inlined - b->is_inlined;
}

static unsigned hash_frame(const void *frame) {
    return g_str_hash(((const struct flame_frame *)frame)->name);
}

static gboolean frames_are_equal(const void *a, const void *b) {
    return compare_frames(a, b) == 0;
}

static struct flame_frame *intern(struct flame_stacks *flames, struct flame_frame frame) {
    struct flame_frame *known = g_hash_table_lookup(flames->frames, &frame);
    if (!known) {
        frame.name = g_string_chunk_insert(flames->names, frame.name);
        g_hash_table_add(flames->frames, known = g_memdup2(&frame, sizeof frame));
    }
    return known;
}

static uint32_t extend_path(struct flame_builder *builder, uint32_t caller, const struct source_location *location) {
    uint32_t *known = u128_map_at(&builder->location_paths, caller, (uintptr_t)location);
    if (*known)
        return *known;
    enum flame_kind kind = source_location_is_in_kernel(location) ? FLAME_KERNEL
                           : location->is_library                 ? FLAME_LIBRARY
                                                                  : FLAME_OWN;
    struct path path = {
        intern(builder->flames, (struct flame_frame){location->function, location->module, kind, location->outer}),
        caller};
    uint32_t *number = u128_map_at(&builder->path_numbers, caller, (uintptr_t)path.frame);
    return *known = *number = *number ?: g_array_append_val(builder->paths, path)->len;
}

static void add_stack(void *context, const struct stack_totals *totals) {
    struct flame_builder *builder = context;
    struct leaf fresh = {group_of(builder->by, totals->ref, totals->cpu, true)};
    for (unsigned i = totals->depth; i-- > 0;)
        fresh.path = extend_path(builder, fresh.path, totals->locations[i]);
    uint32_t *number = u128_map_at(&builder->leaf_numbers, group_key(fresh.group), fresh.path);
    *number = *number ?: g_array_append_val(builder->leaves, fresh)->len;
    struct leaf *leaf = &g_array_index(builder->leaves, struct leaf, *number - 1);
    leaf->samples += totals->samples;
    leaf->weight_ns += totals->weight_ns;
}

/* Takes over `name`. */
static void add_task_frame(struct flame_stacks *flames, GPtrArray *frames, char *name) {
    g_ptr_array_add(frames, intern(flames, (struct flame_frame){name}));
    g_free(name);
}

static GPtrArray *frames_of(const struct flame_builder *builder, const struct leaf *leaf) {
    GPtrArray *frames = g_ptr_array_new();
    const struct task_info *task = leaf->group.identity ? leaf->group.identity->latest->info : NULL;
    if (builder->by & BY_CPU)
        add_task_frame(builder->flames, frames, g_strdup_printf("CPU-%u", leaf->group.cpu));
    if (task && builder->by & BY_PROCESS)
        add_task_frame(builder->flames, frames, g_strdup(task->process_comm ?: task->comm ?: ""));
    if (task && builder->by & BY_THREAD)
        add_task_frame(builder->flames, frames,
                       task->hidden || !task->tid ? g_strdup(task->comm ?: "")
                                                  : g_strdup_printf("%s-%u", task->comm ?: "", task->tid));
    int outermost = (int)frames->len;
    for (uint32_t number = leaf->path; number;) {
        const struct path *path = &g_array_index(builder->paths, struct path, number - 1);
        g_ptr_array_insert(frames, outermost, (void *)path->frame);
        number = path->caller;
    }
    return frames;
}

static int compare_stacks(const void *left, const void *right) {
    const GPtrArray *a = ((const struct flame_stack *)left)->frames, *b = ((const struct flame_stack *)right)->frames;
    for (unsigned i = 0; i < MIN(a->len, b->len); i++)
        if (a->pdata[i] != b->pdata[i])
            return compare_frames(a->pdata[i], b->pdata[i]);
    return ORDER_OF(a->len, b->len);
}

static void clear_stack(void *stack) {
    g_clear_pointer(&((struct flame_stack *)stack)->frames, g_ptr_array_unref);
}

/* Sorts the stacks and merges equal ones, such as those of processes with the same name. */
static void list_stacks(const struct flame_builder *builder) {
    GArray *stacks = builder->flames->stacks;
    for (unsigned i = 0; i < builder->leaves->len; i++) {
        const struct leaf *leaf = &g_array_index(builder->leaves, struct leaf, i);
        struct flame_stack stack = {frames_of(builder, leaf), leaf->samples, leaf->weight_ns,
                                    builder->flames->counts_samples ? leaf->samples : leaf->weight_ns};
        g_array_append_val(stacks, stack);
    }
    g_array_sort(stacks, compare_stacks);
    struct flame_stack *all = (void *)stacks->data;
    unsigned kept = 0;
    for (unsigned i = 0; i < stacks->len; i++) {
        struct flame_stack stack = all[i];
        all[i].frames = NULL;
        if (kept == 0 || compare_stacks(&all[kept - 1], &stack) != 0) {
            all[kept++] = stack;
            continue;
        }
        all[kept - 1].samples += stack.samples;
        all[kept - 1].weight_ns += stack.weight_ns;
        all[kept - 1].width += stack.width;
        clear_stack(&stack);
    }
    g_array_set_size(stacks, kept);
}

static void builder_clear(struct flame_builder *builder) {
    u128_map_clear(&builder->location_paths);
    u128_map_clear(&builder->path_numbers);
    u128_map_clear(&builder->leaf_numbers);
    g_array_unref(builder->paths);
    g_array_unref(builder->leaves);
}

static struct flame_stacks *flames_new(void) {
    struct flame_stacks *flames = g_new0(struct flame_stacks, 1);
    flames->stacks = g_array_new(FALSE, FALSE, sizeof(struct flame_stack));
    g_array_set_clear_func(flames->stacks, clear_stack);
    flames->names = g_string_chunk_new(1 << 16);
    flames->frames = g_hash_table_new_full(hash_frame, frames_are_equal, g_free, NULL);
    return flames;
}

int flame_stacks_read(const struct request *request, struct answer *answer, struct flame_stacks **ret_flames,
                      GError **error) {
    g_autoptr(flame_stacks) flames = flames_new();
    flames->counts_samples = request->export.weight == WEIGHT_SAMPLES;
    __attribute__((cleanup(builder_clear))) struct flame_builder builder = {
        flames, .paths = g_array_new(FALSE, FALSE, sizeof(struct path)),
        .leaves = g_array_new(FALSE, FALSE, sizeof(struct leaf))};
    enum symbolize_level level = request->no_inline ? SYMBOLIZE_SYMBOLS : SYMBOLIZE_OWN_INLINES;
    builder.by = request->export.split ?: BY_PROCESS;
    int r = profile_reader_open(&flames->reader, request, builder.by, level, answer, error);
    if (r != 0)
        return r;
    profile_reader_read(&flames->reader, add_stack, &builder);
    if (flames->counts_samples) {
        profile_reader_note_rates(&flames->reader, "see --weight");
    } else if (flames->reader.samples && !flames->reader.weight_ns) {
        flames->counts_samples = true;
        answer_note(answer, "these samples stand for no known time, so they are counted");
    }
    list_stacks(&builder);
    *ret_flames = g_steal_pointer(&flames);
    return 0;
}

void flame_stacks_free(struct flame_stacks *flames) {
    if (!flames)
        return;
    g_array_unref(flames->stacks);
    g_hash_table_unref(flames->frames);
    g_string_chunk_free(flames->names);
    profile_reader_clear(&flames->reader);
    g_free(flames);
}
