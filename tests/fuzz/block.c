/* The payloads of a segment's blocks, with no checksum in the way: a 16-bit size, a dictionary of that size, and then
 * records. */
#include "format/decoder.h"
#include "fuzz.h"

static void walk_stacks(const struct dictionary *dictionary, uint32_t id) {
    for (const struct stack_node *node; (node = dictionary_node(dictionary, id)); id = node->parent)
        g_assert(node->parent < id && node->frame.module->entry.id);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span input = span_of(data, size);
    uint16_t dictionary_size;
    span_read(&input, &dictionary_size, sizeof dictionary_size);
    struct dictionary dictionary = {0};
    dictionary_load(&dictionary, span_take(&input, MIN(GUINT16_FROM_LE(dictionary_size), span_left(&input))));

    /* Twice, since a decoder keeps its memory from block to block, and must not let that show. */
    struct decoder decoder = {0};
    uint64_t sums[2] = {0};
    for (int pass = 0; pass < 2; pass++) {
        decoder_begin(&decoder, &dictionary, 1, input);
        for (struct record record; decoder_next(&decoder, &record) > 0;) {
            g_assert(record.type < RECORD_TYPE_COUNT && record.time_ns > 0 && record.duration_ns >= 0);
            sums[pass] += (uint64_t)record.time_ns + (record.task ? record.task->entry.id : 0);
            if (record.type == RECORD_SWITCH)
                sums[pass] += (uint64_t)record.context_switch.offcpu.waiting_ns;
            if (record.type == RECORD_SAMPLE)
                walk_stacks(&dictionary, record.sample.stack);
        }
    }
    g_assert(sums[0] == sums[1]);
    decoder_clear(&decoder);
    dictionary_clear(&dictionary);
    return 0;
}
