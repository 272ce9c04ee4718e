#include "store/store.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/units.h"
#include "store/bundle.h"

#define SCRATCH_NAME "ringside.new"

void store_free(struct store *store) {
    if (!store)
        return;
    syncer_free(store->syncer);
    bundle_free(store->bundle);
    json_object_put(store->saved);
    fd_close(&store->fd);
    fd_close(&store->lock_fd);
    g_free(store->path);
    g_free(store);
}

int store_open_file(const struct store *store, const char *name) {
    if (store->bundle)
        return bundle_open_member(store->bundle, name);
    int fd = openat(store->fd, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? -errno : fd;
}

GPtrArray *store_list_folder(const struct store *store, const char *name) {
    return store->bundle ? bundle_list_folder(store->bundle, name) : fd_list_folder(store->fd, name);
}

int64_t store_file_size(const struct store *store, const char *name) {
    auto_fd int fd = store_open_file(store, name);
    return fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
}

bool store_has_socket(const struct store *store) {
    return !store->bundle && faccessat(store->fd, STORE_SOCKET, F_OK, 0) == 0;
}

int store_read_document(const struct store *store, const char *name, json_object **ret_doc,
                        struct block_info *ret_info) {
    auto_fd int fd = store_open_file(store, name);
    return fd < 0 ? fd : block_read_document(fd, ret_doc, ret_info);
}

static int open_bundle(const char *path, struct store **ret_store, GError **error) {
    g_autoptr(store) store = g_new(struct store, 1);
    *store = (struct store){.path = g_strdup(path), .fd = open_regular_file(path), .lock_fd = -1};
    if (store->fd < 0)
        return error_errno(error, "cannot open %s", path);
    if (bundle_open(store->fd, &store->bundle) < 0)
        return error_set(error, EMEDIUMTYPE, "%s is not a ringside store or saved file, or its start is damaged", path);
    *ret_store = g_steal_pointer(&store);
    return 0;
}

static int open_folder(const char *path, struct store **ret_store, GError **error) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return error_set(error, ENOENT, "there is no store at %s; record one with 'ringside run' or ringsided%s", path,
                         access(STORE_SYSTEM_PATH, R_OK) < 0 && errno == EACCES
                             ? ". Reading " STORE_SYSTEM_PATH
                               " needs membership of its group ('ringside' for the service)"
                             : "");
    if (fd < 0 && errno == EACCES)
        return error_set(error, EACCES, "no permission to read the store %s; use its owner or group, or sudo", path);
    if (fd < 0)
        return error_errno(error, "cannot open the store %s", path);
    *ret_store = g_new(struct store, 1);
    **ret_store = (struct store){.path = g_strdup(path), .fd = fd, .lock_fd = -1};
    return 0;
}

/* Also true of a folder in which another writer is creating a store, and of the root of a new file system. */
static bool is_empty(const struct store *store) {
    g_autoptr(GPtrArray) names = fd_list_folder(store->fd, ".");
    for (unsigned i = 0; names && i < names->len; i++)
        if (!g_strv_contains((const char *const[]){STORE_LOCK, SCRATCH_NAME, "lost+found", NULL}, names->pdata[i]))
            return false;
    return names != NULL;
}

static int read_marker(struct store *store, GError **error) {
    /* In this order, a store that is being created is either still empty or has its marker. */
    if (faccessat(store->fd, STORE_MARKER, F_OK, 0) < 0 && is_empty(store))
        return error_set(error, ENOENT, "%s is empty; record a store there with 'ringside run' or ringsided",
                         store->path);
    g_autoptr(json_object) marker = NULL;
    int r = store_read_document(store, STORE_MARKER, &marker, NULL);
    store->lacks_marker = r < 0;
    if (r == -ENOENT)
        return error_set(error, EMEDIUMTYPE,
                         "%s is not a ringside store: it holds other files; name a store, or a new or empty folder",
                         store->path);
    if (r == -EACCES)
        return error_set(error, EACCES, "no permission to read the store %s; use its owner or group, or sudo",
                         store->path);
    if (r < 0 || !doc_is(marker, "format", "ringside"))
        return error_set(error, EMEDIUMTYPE,
                         "%s/" STORE_MARKER
                         " is damaged or not ringside's; if this is a store, copy that file from another",
                         store->path);
    if (doc_int(marker, "version") > STORE_VERSION)
        return error_set(error, EMEDIUMTYPE, "%s has format version %" PRId64 " and this ringside reads %d; upgrade it",
                         store->path, doc_int(marker, "version"), STORE_VERSION);
    store->max_size = (uint64_t)doc_int(marker, "max_size");
    store->saved = store->saved ?: json_object_get(doc_get(marker, "saved"));
    return 0;
}

/* Recognises a store without a marker: each segment's header also holds the format version. */
static bool has_known_segment(const struct store *store) {
    g_autoptr(idset) cpus = store_list_shards(store);
    bool has_one = false;
    for (unsigned i = 0; i < cpus->count; i++) {
        g_autofree char *shard = store_shard_name(cpus->ids[i]);
        g_autoptr(GPtrArray) names = store_list_folder(store, shard);
        for (unsigned j = 0; names && j < names->len; j++) {
            g_autofree char *name = g_build_filename(shard, names->pdata[j], NULL);
            g_autoptr(json_object) header = NULL;
            has_one |= store_read_document(store, name, &header, NULL) == 0;
            if (doc_int(header, "version") > STORE_VERSION)
                return false;
        }
    }
    return has_one;
}

int store_open(const char *path, struct store **ret_store, GError **error) {
    g_autoptr(store) store = NULL;
    int r = (g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open_bundle : open_folder)(path, &store, error);
    if (r < 0)
        return r;
    r = read_marker(store, error);
    if (r == -EMEDIUMTYPE && store->lacks_marker && has_known_segment(store))
        g_clear_error(error);
    else if (r < 0)
        return r;
    *ret_store = g_steal_pointer(&store);
    return 0;
}

int store_open_bundle(const struct store *store, uint32_t run, struct store **ret_store, GError **error) {
    g_autofree char *name = store_bundle_name(run), *path = g_build_filename(store->path, name, NULL);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return error_set(error, ENOENT, "%s, which held the data of run %u, has gone; import it again", path, run);
    return store_open(path, ret_store, error);
}

static int take_lock(struct store *store, GError **error) {
    store->lock_fd = openat(store->fd, STORE_LOCK, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (store->lock_fd < 0)
        return error_errno(error, "cannot write to the store %s", store->path);
    if (flock(store->lock_fd, LOCK_EX | LOCK_NB) == 0)
        return 0;
    if (errno == EWOULDBLOCK)
        return error_set(error, EBUSY, "another ringsided is already running on %s; stop it, or use another --store",
                         store->path);
    return error_errno(error, "cannot lock the store %s", store->path);
}

int store_open_for_writing(const char *path, struct store **ret_store, GError **error) {
    if (g_mkdir_with_parents(path, STORE_FOLDER_MODE) < 0)
        return error_errno(error, "cannot create the store %s", path);
    g_autoptr(store) store = NULL;
    int r = open_folder(path, &store, error);
    if (r < 0)
        return r;
    r = read_marker(store, error);
    if (r == -ENOENT)
        g_clear_error(error);
    else if (r < 0)
        return r;

    store->syncer = syncer_new(store->fd);
    r = take_lock(store, error);
    if (r == 0 && read_marker(store, NULL) == -ENOENT)
        r = store_set_max_size(store, 0, error);
    if (r < 0)
        return r;
    if (store_make_folder(store, STORE_OBJECTS) < 0 || store_make_folder(store, STORE_RUNS) < 0)
        return error_errno(error, "cannot write to the store %s", path);
    *ret_store = g_steal_pointer(&store);
    return 0;
}

void store_encode_marker(uint64_t max_size, json_object *saved, struct bytes *out) {
    g_autoptr(json_object) marker = json_object_new_object();
    doc_set_string(marker, "format", "ringside");
    doc_set_int(marker, "version", STORE_VERSION);
    doc_set_int(marker, "max_size", (int64_t)max_size);
    if (saved)
        doc_set(marker, "saved", json_object_get(saved));
    block_encode_document((struct block_info){0}, marker, out);
}

int store_set_max_size(struct store *store, uint64_t max_size, GError **error) {
    if (max_size && max_size == store->max_size)
        return 0;
    auto_bytes struct bytes contents = {0};
    store_encode_marker(max_size, NULL, &contents);
    int r = store_replace_file(store, STORE_MARKER, &contents);
    if (r < 0)
        return error_set(error, -r, "cannot write to the store %s: %s", store->path, g_strerror(-r));
    store->max_size = max_size;
    return 0;
}

bool store_is_in_place(const struct store *store) {
    g_autofree char *path = g_build_filename(store->path, STORE_LOCK, NULL);
    struct stat named, locked;
    return stat(path, &named) == 0 && fstat(store->lock_fd, &locked) == 0 && named.st_dev == locked.st_dev &&
           named.st_ino == locked.st_ino;
}

void store_restore_marker(struct store *store) {
    uint64_t max_size = store->max_size;
    if (faccessat(store->fd, STORE_MARKER, F_OK, 0) == 0)
        return;
    store->max_size = 0;
    store_set_max_size(store, max_size, NULL);
}

bool store_disk_is_full(const struct store *store) {
    struct statvfs disk;
    return fstatvfs(store->fd, &disk) == 0 && disk.f_blocks && (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) == 0;
}

int store_create_file(const struct store *store, const char *name) {
    int fd = openat(store->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, STORE_FILE_MODE);
    return fd < 0 ? -errno : fd;
}

static void add_acl_entry(struct bytes *acl, uint16_t tag, uint16_t permissions, uint32_t id) {
    struct posix_acl_xattr_entry entry = {htole16(tag), htole16(permissions), htole32(id)};
    bytes_put(acl, &entry, sizeof entry);
}

int store_create_private_file(const struct store *store, const char *name, const uid_t *readers) {
    int fd = openat(store->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return -errno;
    auto_bytes struct bytes acl = {0};
    bytes_put(&acl, &(struct posix_acl_xattr_header){htole32(POSIX_ACL_XATTR_VERSION)}, sizeof(uint32_t));
    add_acl_entry(&acl, ACL_USER_OBJ, ACL_READ | ACL_WRITE, UINT32_MAX);
    uid_t sorted[] = {MIN(readers[0], readers[1]), MAX(readers[0], readers[1])}, last = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(sorted); i++)
        if (sorted[i] != last && sorted[i] != geteuid())
            add_acl_entry(&acl, ACL_USER, ACL_READ, last = sorted[i]);
    add_acl_entry(&acl, ACL_GROUP_OBJ, 0, UINT32_MAX);
    add_acl_entry(&acl, ACL_MASK, ACL_READ, UINT32_MAX);
    add_acl_entry(&acl, ACL_OTHER, 0, UINT32_MAX);
    if (last) /* on a file system without ACLs, the file stays this user's alone */
        fsetxattr(fd, "system.posix_acl_access", acl.data, acl.size, 0);
    return fd;
}

int store_append_to_file(const struct store *store, const char *name, const struct bytes *contents) {
    auto_fd int fd = openat(store->fd, name, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW);
    off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    if (size < 0)
        return -errno;
    int r = fd_write_all(fd, contents->data, contents->size);
    if (r < 0)
        return ftruncate(fd, size) < 0 ? -errno : r;
    syncer_add(store->syncer, name);
    return 0;
}

int store_replace_file(const struct store *store, const char *name, const struct bytes *contents) {
    unlinkat(store->fd, SCRATCH_NAME, 0);
    auto_fd int fd = store_create_file(store, SCRATCH_NAME);
    int r = fd < 0 ? fd : fd_write_all(fd, contents->data, contents->size);
    /* Without its marker the whole store would be refused, so that one file must survive a power cut. */
    if (r == 0 && g_str_equal(name, STORE_MARKER) && fdatasync(fd) < 0)
        r = -errno;
    if (r == 0 && renameat(store->fd, SCRATCH_NAME, store->fd, name) < 0)
        r = -errno;
    if (r == 0)
        syncer_add(store->syncer, name);
    return r;
}

/* Root may write to the service's store while that is stopped, and the service must be able to go on. */
int store_make_folder(const struct store *store, const char *name) {
    if (mkdirat(store->fd, name, STORE_FOLDER_MODE) < 0)
        return errno == EEXIST ? 0 : -errno;
    struct stat owner;
    if (geteuid() != 0 || fstat(store->fd, &owner) < 0 || owner.st_uid == 0)
        return 0;
    auto_fd int fd = openat(store->fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 || fchown(fd, owner.st_uid, (gid_t)-1) < 0 ? -errno : 0;
}

int64_t store_number_in_name(const char *name, const char *prefix, const char *suffix) {
    if (!g_str_has_prefix(name, prefix) || !g_str_has_suffix(name + strlen(prefix), suffix))
        return -1;
    g_autofree char *digits = g_strndup(name + strlen(prefix), strlen(name) - strlen(prefix) - strlen(suffix));
    uint64_t number = 0;
    return parse_number(digits, 0, INT64_MAX, &number, NULL) == 0 ? (int64_t)number : -1;
}

struct idset *store_list_shards(const struct store *store) {
    struct idset *cpus = idset_new();
    g_autoptr(GPtrArray) names = store_list_folder(store, ".");
    for (unsigned i = 0; names && i < names->len; i++) {
        int64_t cpu = store_number_in_name(names->pdata[i], "cpu", "");
        if (cpu >= 0 && cpu <= IDSET_ID_MAX)
            idset_add(cpus, (uint32_t)cpu);
    }
    return cpus;
}

char *store_shard_name(uint32_t cpu) {
    return g_strdup_printf("cpu%04u", cpu);
}

char *store_segment_name(uint32_t cpu, enum ring_kind ring, uint64_t generation) {
    return g_strdup_printf("cpu%04u/%s-%010" PRIu64 ".seg", cpu, ring_kind_name(ring), generation);
}

char *store_run_name(uint32_t run) {
    return g_strdup_printf(STORE_RUNS "/%010u.run", run);
}

char *store_bundle_name(uint32_t run) {
    return g_strdup_printf(STORE_RUNS "/%010u" STORE_BUNDLE_SUFFIX, run);
}

char *store_summary_name(uint32_t run) {
    return g_strdup_printf(STORE_RUNS "/%010u" STORE_SUMMARY_SUFFIX, run);
}

char *store_kept_name(uint32_t run) {
    return g_strdup_printf(STORE_RUNS "/%010u" STORE_KEPT_SUFFIX, run);
}

bool store_parse_segment_name(const char *name, enum ring_kind *ret_ring, uint64_t *ret_generation) {
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++) {
        char prefix[16];
        g_snprintf(prefix, sizeof prefix, "%s-", ring_kind_name(ring));
        int64_t generation = store_number_in_name(name, prefix, ".seg");
        if (generation >= 0) {
            *ret_ring = ring;
            *ret_generation = (uint64_t)generation;
            return true;
        }
    }
    return false;
}

bool store_parse_run_name(const char *name, uint32_t *ret_run) {
    int64_t run = store_number_in_name(name, "", ".run");
    if (run <= 0 || run > UINT32_MAX)
        return false;
    *ret_run = (uint32_t)run;
    return true;
}
