#include "store/bundle.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "base/fd.h"
#include "store/block.h"
#include "store/store.h"

#define FORMAT "ringside bundle"

struct member {
    uint64_t offset, size;
};

struct bundle {
    int fd;
    GTree *members; /* by name */
    int64_t size;
};

/* -ENODATA if the input ends first. */
static int copy_range(int out_fd, int in_fd, struct member range) {
    for (off_t at = (off_t)range.offset, end = at + (off_t)range.size; at < end;) {
        ssize_t size = sendfile(out_fd, in_fd, &at, (size_t)(end - at));
        if (size == 0 || (size < 0 && errno != EINTR))
            return size ? -errno : -ENODATA;
    }
    return 0;
}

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
    return copy_range(writer->spool_fd, fd, (struct member){0, (uint64_t)status.st_size});
}

int bundle_writer_finish(const struct bundle_writer *writer, int out_fd) {
    g_autoptr(json_object) directory = json_object_new_object();
    doc_set_string(directory, "format", FORMAT);
    doc_set(directory, "members", json_object_get(writer->members));
    auto_bytes struct bytes block = {0};
    block_encode_document((struct block_info){0}, directory, &block);
    return fd_write_all(out_fd, block.data, block.size)
               ?: copy_range(out_fd, writer->spool_fd, (struct member){0, writer->size});
}

/* A name that cannot be listed is a file's. */
static int add_tree(struct bundle_writer *writer, const struct store *store, const char *path) {
    g_autoptr(GPtrArray) names = store_list_folder(store, path ?: ".");
    if (!names)
        return !path                                             ? -EIO
               : g_str_has_suffix(path, STORE_REFERENCES_SUFFIX) ? 0
                                                                 : bundle_writer_copy(writer, store, path);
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

static int compare_names(const void *a, const void *b, void *context) {
    (void)context;
    return strverscmp(a, b);
}

int bundle_open(int fd, struct bundle **ret_bundle) {
    g_autoptr(json_object) directory = NULL;
    struct block_info info;
    if (block_read_document(fd, &directory, &info) < 0 || g_strcmp0(doc_string(directory, "format"), FORMAT) != 0)
        return -EBADMSG;
    g_autoptr(GTree) members = g_tree_new_full(compare_names, NULL, g_free, g_free);
    json_object *list = doc_get(directory, "members");
    int64_t offset = info.size;
    for (size_t i = 0; i < doc_length(list); i++) {
        const char *name = doc_string(doc_at(list, i), "name");
        int64_t size = doc_int(doc_at(list, i), "size");
        struct member member = {(uint64_t)offset, (uint64_t)size};
        if (!name || size < 0 || __builtin_add_overflow(offset, size, &offset))
            return -EBADMSG;
        g_tree_insert(members, g_strdup(name), g_memdup2(&member, sizeof member));
    }
    *ret_bundle = g_new(struct bundle, 1);
    **ret_bundle = (struct bundle){fd, g_steal_pointer(&members), offset};
    return 0;
}

void bundle_free(struct bundle *bundle) {
    if (bundle)
        g_tree_unref(bundle->members);
    g_free(bundle);
}

bool bundle_is_cut_short(const struct bundle *bundle) {
    struct stat status;
    return bundle && fstat(bundle->fd, &status) == 0 && status.st_size < bundle->size;
}

GPtrArray *bundle_list_folder(const struct bundle *bundle, const char *folder) {
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *prefix = g_str_equal(folder, ".") ? g_strdup("") : g_strconcat(folder, "/", NULL);
    for (GTreeNode *node = g_tree_node_first(bundle->members); node; node = g_tree_node_next(node)) {
        const char *path = g_tree_node_key(node);
        if (!g_str_has_prefix(path, prefix))
            continue;
        g_autofree char *name = g_strndup(path + strlen(prefix), strcspn(path + strlen(prefix), "/"));
        if (names->len == 0 || !g_str_equal(names->pdata[names->len - 1], name))
            g_ptr_array_add(names, g_steal_pointer(&name));
    }
    return names;
}

int bundle_open_member(const struct bundle *bundle, const char *name) {
    const struct member *member = g_tree_lookup(bundle->members, name);
    if (!member)
        return -ENOENT;
    auto_fd int fd = memfd_create("member", MFD_CLOEXEC);
    int r = fd < 0 ? -errno : copy_range(fd, bundle->fd, *member);
    return r < 0 && r != -ENODATA ? r : g_steal_fd(&fd);
}
