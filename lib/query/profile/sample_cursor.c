#include "query/profile/sample_cursor.h"

bool sample_cursor_next(struct sample_cursor *at) {
    const struct record *record = &at->cursor->record;
    for (enum cursor_step step; (step = cursor_next(at->cursor));) {
        if (step != CURSOR_RECORD) {
            at->ref = NULL;
        } else if (record->type == RECORD_SAMPLE) {
            bool is_blocking = record->sample.flags & SAMPLE_BLOCKING;
            at->ref = is_blocking == at->wants_blocking ? cursor_selected_ref(at->cursor) : NULL;
            at->sample = *record;
        }
        if (at->ref && (record->type == RECORD_SAMPLE ||
                        (record->type == RECORD_ACCESS && record->access.region && record->access.region->name)))
            return true;
    }
    return false;
}

struct line_key sample_cursor_line(const struct sample_cursor *at) {
    const struct record *record = &at->cursor->record;
    const struct region *region = record->access.region;
    uint64_t address = sample_cursor_address(at);
    uint64_t boot = at->cursor->segment_range->boot;
    if (region->shared_file)
        return (struct line_key){(uint64_t)g_quark_from_string(region->shared_file) << 32 | boot,
                                 (region->file_offset + record->access.offset) / LINE_SIZE};
    /* All processes share kernel addresses. */
    return (struct line_key){(int64_t)address < 0 ? 0 : sample_cursor_space(at), address / LINE_SIZE};
}

const struct stack_node *sample_cursor_node(const struct sample_cursor *at) {
    const struct stack_node *node = dictionary_node(&at->cursor->dictionary, at->sample.sample.stack);
    for (unsigned i = at->cursor->record.access.flags >> ACCESS_DEPTH_SHIFT & ACCESS_DEPTH_MAX; node && i > 0; i--)
        node = dictionary_node(&at->cursor->dictionary, node->parent);
    return node;
}
