/* Makes seeds of a store or a saved file. With that one argument it writes a saved file to stdout, with no block
 * compressed and without indexes. With a folder as well, it writes an input of "block" there for each segment. */
#include <unistd.h>

#include "base/fd.h"
#include "store/bundle.h"
#include "store/bundle_writer.h"
#include "store/segment.h"

/* The segment's first dictionary and the records that follow it. */
static int write_block_seed(int fd, const char *folder, const char *name) {
    auto_bytes struct bytes seed = {0};
    struct block_info block = {0};
    for (uint64_t offset = 0; block_read_header(fd, offset, &block) == 0; offset += block.size) {
        if (block.type == BLOCK_DICTIONARY && !seed.size && block.payload_size <= UINT16_MAX)
            bytes_put(&seed, &(uint16_t){GUINT16_TO_LE(block.payload_size)}, sizeof(uint16_t));
        else if (block.type != BLOCK_RECORDS || !seed.size)
            continue;
        if (block_read(fd, offset, NULL, &seed, NULL) < 0 || block.type == BLOCK_RECORDS)
            break;
    }
    g_autofree char *flat = g_strdelimit(g_strdup(name), "/", '-'), *path = g_build_filename(folder, flat, NULL);
    return seed.size && !g_file_set_contents(path, (const char *)seed.data, (gssize)seed.size, NULL);
}

static int add_file(struct bundle_writer *writer, int fd, const char *name) {
    auto_bytes struct bytes contents = {0}, payload = {0};
    struct block_info block = {0};
    for (uint64_t offset = 0; block_read(fd, offset, NULL, &payload, &block) == 0 && block.type != BLOCK_INDEX;
         payload.size = 0) {
        offset += block.size;
        block_encode(&block, span_of(payload.data, payload.size), NULL, &contents);
    }
    return bundle_writer_add(writer, name, &contents);
}

static int add_folder(struct bundle_writer *writer, const struct store *store, const char *folder, const char *seeds) {
    g_autoptr(GPtrArray) names = store_list_folder(store, folder);
    int r = 0;
    for (unsigned i = 0; r == 0 && names && i < names->len; i++) {
        g_autofree char *name = g_build_filename(g_str_equal(folder, ".") ? "" : folder, names->pdata[i], NULL);
        auto_fd int fd = store_open_file(store, name);
        struct stat status;
        r = fd < 0 || fstat(fd, &status) < 0 || S_ISDIR(status.st_mode) ? add_folder(writer, store, name, seeds)
            : seeds                                                     ? write_block_seed(fd, seeds, name)
                                                                        : add_file(writer, fd, name);
    }
    return r;
}

int main(int argc, char **argv) {
    g_autoptr(store) store = NULL;
    auto_bundle_writer struct bundle_writer writer = {.spool_fd = -1};
    return argc < 2 || store_open(argv[1], &store, NULL) || bundle_writer_open(&writer) ||
           add_folder(&writer, store, ".", argv[2]) || (!argv[2] && bundle_writer_finish(&writer, STDOUT_FILENO));
}
