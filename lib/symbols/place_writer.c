#include "symbols/place_writer.h"

#include <xxhash.h>

#include "base/u128_map.h"
#include "base/units.h"

#define STRINGS_SIZE_MAX (8 * MIB)
#define CODE_SIZE_MAX (8 * MIB)

struct place_writer {
    GMutex mutex;
    GStringChunk *chunk;
    GHashTable *offsets; /* of each string in `strings`, from 1 */
    struct u128_map numbers;
    struct bytes strings, places, code;
};

struct place_writer *place_writer_new(void) {
    struct place_writer *writer = g_new0(struct place_writer, 1);
    g_mutex_init(&writer->mutex);
    writer->chunk = g_string_chunk_new(4096);
    writer->offsets = g_hash_table_new(g_str_hash, g_str_equal);
    return writer;
}

void place_writer_free(struct place_writer *writer) {
    g_mutex_clear(&writer->mutex);
    g_hash_table_unref(writer->offsets);
    g_string_chunk_free(writer->chunk);
    u128_map_clear(&writer->numbers);
    bytes_clear(&writer->strings);
    bytes_clear(&writer->places);
    bytes_clear(&writer->code);
    g_free(writer);
}

const char *place_writer_intern(struct place_writer *writer, const char *text) {
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&writer->mutex);
    void *known = NULL;
    if (!text || g_hash_table_lookup_extended(writer->offsets, text, &known, NULL) ||
        writer->strings.size > STRINGS_SIZE_MAX)
        return known;
    char *copy = g_string_chunk_insert(writer->chunk, text);
    g_hash_table_insert(writer->offsets, copy, GSIZE_TO_POINTER(writer->strings.size + 1));
    bytes_put(&writer->strings, text, strlen(text) + 1);
    return copy;
}

static XXH128_hash_t hash_of(const struct jit_place *place) {
    const uint64_t key[] = {place->kind << 1 | place->is_inlined,
                            (uintptr_t)place->name,
                            (uintptr_t)place->file,
                            (uint64_t)place->line << 32 | place->site.offset,
                            place->site.start,
                            (uint64_t)place->site.read_ns};
    return XXH3_128bits(key, sizeof key);
}

static uint64_t offset_of(const struct place_writer *writer, const char *text) {
    return text ? GPOINTER_TO_SIZE(g_hash_table_lookup(writer->offsets, text)) : 0;
}

uint32_t place_writer_add(struct place_writer *writer, struct jit_place place) {
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&writer->mutex);
    if (writer->numbers.count >= JIT_PLACES_MAX / 2)
        place.site = (struct compiled_site){0};
    XXH128_hash_t hash = hash_of(&place);
    uint32_t number = u128_map_get(&writer->numbers, hash.low64, hash.high64);
    if (number || !place.name || writer->numbers.count == JIT_PLACES_MAX)
        return number;
    jit_encode_place(&place, offset_of(writer, place.name), offset_of(writer, place.file), &writer->places);
    number = (uint32_t)writer->numbers.count + 1;
    return *u128_map_at(&writer->numbers, hash.low64, hash.high64) = number;
}

void place_writer_add_code(struct place_writer *writer, struct compiled_site site, struct span code) {
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&writer->mutex);
    if (writer->code.size + span_left(&code) <= CODE_SIZE_MAX)
        jit_encode_code(&(struct jit_code){site.start, site.read_ns, .bytes = code}, &writer->code);
}

size_t place_writer_size(struct place_writer *writer) {
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&writer->mutex);
    return writer->places.size + writer->code.size;
}

void place_writer_encode(struct place_writer *writer, struct bytes *places, struct bytes *code) {
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&writer->mutex);
    jit_encode_places(span_of(writer->strings.data, writer->strings.size),
                      span_of(writer->places.data, writer->places.size), places);
    bytes_put(code, writer->code.data, writer->code.size);
}
