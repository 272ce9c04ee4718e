#include "store/object.h"

#include <errno.h>

#include "base/fd.h"
#include "base/units.h"
#include "format/block.h"

/* Limits on a part's decompressed size. Both exceed what the archiver writes. */
#define DWARF_PART_MAX (5 * GIB)
#define OTHER_PART_MAX GIB

static const char *const part_names[OBJECT_PART_COUNT] = {"symbols", "jit", "debug", "altdebug", "splitdebug", "code"};

static bool starts_with_key(const char *text) {
    return strspn(text, "0123456789abcdef") == OBJECT_KEY_LENGTH;
}

char *object_file_name(const char *key, enum object_part part) {
    if (!key || !starts_with_key(key) || key[OBJECT_KEY_LENGTH])
        return NULL;
    return g_strdup_printf(STORE_OBJECTS "/%s.%s", key, part_names[part]);
}

char *object_scratch_name(const char *key, enum object_part part) {
    g_autofree char *name = object_file_name(key, part);
    return g_strconcat(name, OBJECT_SCRATCH_SUFFIX, NULL);
}

char *object_parse_file_name(const char *name, enum object_part *ret_part) {
    if (!starts_with_key(name) || name[OBJECT_KEY_LENGTH] != '.')
        return NULL;
    for (enum object_part part = 0; part < OBJECT_PART_COUNT; part++) {
        if (g_str_equal(name + OBJECT_KEY_LENGTH + 1, part_names[part])) {
            *ret_part = part;
            return g_strndup(name, OBJECT_KEY_LENGTH);
        }
    }
    return NULL;
}

int object_read(const struct store *store, const char *key, enum object_part part, struct bytes *out) {
    g_autofree char *name = object_file_name(key, part);
    auto_fd int fd = name ? store_open_file(store, name) : -1;
    if (fd < 0)
        return fd == -EACCES ? fd : -ENOENT;
    g_autoptr(ZSTD_DCtx) zstd = ZSTD_createDCtx();
    struct block_info info = {0};
    uint64_t size = 0;
    for (uint64_t offset = 0; block_read_header(fd, offset, &info) == 0; offset += info.size)
        size += info.payload_size;
    if (size > (part >= OBJECT_DEBUG && part <= OBJECT_SPLIT_DEBUG ? DWARF_PART_MAX : OTHER_PART_MAX))
        return -EBADMSG;
    /* A query can do without a part for which there is no memory. */
    size_t capacity = out->size + size + 1;
    uint8_t *buffer = g_try_realloc(out->data, capacity);
    if (!buffer)
        return -ENOMEM;
    *out = (struct bytes){buffer, out->size, capacity};
    info.size = 0;
    /* An empty chunk ends the part, so that a file that was cut between two chunks is noticed. */
    for (uint64_t offset = 0; info.size != BLOCK_HEADER_SIZE; offset += info.size)
        if (block_read(fd, offset, zstd, out, &info) < 0 || info.type != BLOCK_CHUNK)
            return -EBADMSG;
    return 0;
}
