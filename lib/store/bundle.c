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

static int list_members(const struct store *store, const char *folder, json_object *members) {
    g_autoptr(GPtrArray) names = store_list_folder(store, folder ?: ".");
    int r = names ? 0 : -EIO;
    for (unsigned i = 0; r == 0 && i < names->len; i++) {
        g_autofree char *name = g_build_filename(folder ?: "", names->pdata[i], NULL);
        struct stat status;
        if (fstatat(store->fd, name, &status, 0) < 0)
            return -errno;
        if (S_ISDIR(status.st_mode) && !folder)
            r = list_members(store, name, members);
        if (!S_ISREG(status.st_mode) || status.st_size == 0 || g_str_has_suffix(name, STORE_REFERENCES_SUFFIX))
            continue;
        json_object *member = doc_append_map(members);
        doc_set_string(member, "name", name);
        doc_set_int(member, "size", status.st_size);
    }
    return r;
}

int bundle_pack(const struct store *store, int out_fd) {
    g_autoptr(json_object) directory = json_object_new_object();
    doc_set_string(directory, "format", FORMAT);
    json_object *members = doc_add_list(directory, "members");
    int r = list_members(store, NULL, members);
    auto_bytes struct bytes block = {0};
    block_encode_document((struct block_info){0}, directory, &block);
    r = r ?: fd_write_all(out_fd, block.data, block.size);
    for (size_t i = 0; r == 0 && i < doc_length(members); i++) {
        auto_fd int fd = store_open_file(store, doc_string(doc_at(members, i), "name"));
        r = fd < 0 ? fd : copy_range(out_fd, fd, (struct member){0, (uint64_t)doc_int(doc_at(members, i), "size")});
    }
    return r;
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
    **ret_bundle = (struct bundle){fd, g_steal_pointer(&members)};
    return 0;
}

void bundle_free(struct bundle *bundle) {
    if (bundle)
        g_tree_unref(bundle->members);
    g_free(bundle);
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
