#include "store/bundle_writer.h"

#include <errno.h>

#include "base/fd.h"
#include "store/bundle.h"

int bundle_writer_open(struct bundle_writer *writer) {
    *writer = (struct bundle_writer){json_object_new_array(), open_scratch_file()};
    return MIN(writer->spool_fd, 0);
}

void bundle_writer_clear(struct bundle_writer *writer) {
    g_clear_pointer(&writer->members, json_object_put);
    fd_close(&writer->spool_fd);
}

static void add_member(struct bundle_writer *writer, const char *name, uint64_t size) {
    json_object *member = doc_append_map(writer->members);
    doc_set_string(member, "name", name);
    doc_set_int(member, "size", (int64_t)size);
    writer->size += size;
}

int bundle_writer_add(struct bundle_writer *writer, const char *name, const struct bytes *contents) {
    add_member(writer, name, contents->size);
    return fd_write_all(writer->spool_fd, contents->data, contents->size);
}

int bundle_writer_copy(struct bundle_writer *writer, const struct store *store, const char *name) {
    auto_fd int fd = store_open_file(store, name);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fd < 0 ? fd : -errno;
    if (!S_ISREG(status.st_mode) || status.st_size == 0)
        return 0;
    add_member(writer, name, (uint64_t)status.st_size);
    return fd_copy_range(writer->spool_fd, fd, 0, (uint64_t)status.st_size);
}

int bundle_writer_finish(const struct bundle_writer *writer, int out_fd) {
    g_autoptr(json_object) directory = json_object_new_object();
    doc_set_string(directory, "format", BUNDLE_FORMAT);
    doc_set(directory, "members", json_object_get(writer->members));
    auto_bytes struct bytes block = {0};
    block_encode_document((struct block_info){0}, directory, &block);
    return fd_write_all(out_fd, block.data, block.size) ?: fd_copy_range(out_fd, writer->spool_fd, 0, writer->size);
}

/* Adds a folder recursively, or a file if `path` cannot be listed. NULL is the top folder. */
static int add_tree(struct bundle_writer *writer, const struct store *store, const char *path) {
    g_autoptr(GPtrArray) names = store_list_folder(store, path ?: ".");
    if (!names && !path)
        return -EIO;
    if (!names)
        return g_str_has_suffix(path, STORE_REFERENCES_SUFFIX) ? 0 : bundle_writer_copy(writer, store, path);
    int r = 0;
    for (unsigned i = 0; r == 0 && i < names->len; i++) {
        g_autofree char *name = g_build_filename(path ?: "", names->pdata[i], NULL);
        r = add_tree(writer, store, name);
    }
    return r;
}

int bundle_pack(const struct store *store, int out_fd) {
    auto_bundle_writer struct bundle_writer writer = {.spool_fd = -1};
    return bundle_writer_open(&writer) ?: add_tree(&writer, store, NULL) ?: bundle_writer_finish(&writer, out_fd);
}
