#include "store/bundle.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "format/block.h"

struct member {
    uint64_t offset, size;
};

struct bundle {
    int fd;
    GTree *members; /* by name */
    int64_t size;
};

static int compare_names(const void *a, const void *b, G_GNUC_UNUSED void *context) {
    return strverscmp(a, b);
}

int bundle_open(int fd, struct bundle **ret_bundle) {
    g_autoptr(json_object) directory = NULL;
    struct block_info info;
    if (block_read_document(fd, &directory, &info) < 0 || !doc_is(directory, "format", BUNDLE_FORMAT))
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
    int r = fd < 0 ? -errno : fd_copy_range(fd, bundle->fd, member->offset, member->size);
    return r < 0 && r != -ENODATA ? r : g_steal_fd(&fd);
}
