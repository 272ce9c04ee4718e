#include "query/profile/stack_kind.h"

#include "base/text.h"

/* A lock's own function is within so many user frames of the system call. */
enum {
    LOCK_FRAMES_MAX = 8
};

#define PREFIXES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *const *const sync_functions =
    PREFIXES("vfs_fsync", "do_fsync", "ksys_sync", "sync_filesystem", "sync_file_range", "ext4_sync_file",
             "xfs_file_fsync", "btrfs_sync_file", "blkdev_fsync");

static const char *const *const kernel_functions[] = {
    [STACK_LOCK] = PREFIXES("rwsem_down_", "__mutex_lock", "locks_lock_inode_wait", "fcntl_setlk", "futex_lock_pi"),
    [STACK_FAULT] =
        PREFIXES("asm_exc_page_fault", "exc_page_fault", "do_user_addr_fault", "do_page_fault", "handle_mm_fault"),
    [STACK_DISK] = PREFIXES("io_schedule", "blk_io_schedule", "submit_bio", "__iomap_dio_rw", "blkdev_direct_IO",
                            "jbd2_log_wait_commit", "wait_transaction_locked", "balance_dirty_pages", "folio_wait_bit",
                            "wait_on_page_bit", "__wait_on_buffer", "xlog_", "xfs_log_force", "page_cache_ra_"),
    [STACK_SWAP] = PREFIXES("do_swap_page", "swapin_readahead"),
    [STACK_COMPACTION] = PREFIXES("try_to_compact_pages", "compact_zone"),
    [STACK_RECLAIM] = PREFIXES("try_to_free_pages", "node_reclaim"),
    [STACK_MEMORY_LIMIT] = PREFIXES("try_to_free_mem_cgroup_pages", "mem_cgroup_handle_over_high",
                                    "__mem_cgroup_handle_over_high", "mem_cgroup_oom"),
};

/* Without its namespaces, its class and its template arguments. */
static char *own_name_of(const char *function) {
    const char *end = function + strcspn(function, "<("), *start = end;
    while (start > function && start[-1] != ':' && start[-1] != '.')
        start--;
    return g_ascii_strdown(start, end - start);
}

static bool is_locking(const struct source_location *location) {
    g_autofree char *name = own_name_of(location->function);
    for (const char *at = name; (at = strstr(at, "lock")); at++)
        if (at == name || !(at[-1] == 'b' || at[-1] == 'c' || g_str_has_prefix(at - MIN(at - name, 2), "unlock")))
            return true;
    return strstr(name, "mutex") || g_str_has_prefix(location->function, "ObjectMonitor::enter");
}

static bool is_waiting(const struct source_location *location) {
    g_autofree char *name = own_name_of(location->function);
    return is_locking(location) || strstr(name, "wait") || strstr(name, "sleep") || strstr(name, "fsync") ||
           strstr(name, "datasync");
}

static bool has_kernel_frame(const struct source_location *const *stack, unsigned depth, const char *const *prefixes) {
    for (unsigned i = 0; i < depth && source_location_is_in_kernel(stack[i]); i++)
        if (text_has_any_prefix(stack[i]->function, prefixes))
            return true;
    return false;
}

/* A thread that holds a lock may sleep or read, so the user's frames count only under a call that locks are made of. */
enum stack_kind stack_kind_of(const struct source_location *const *stack, unsigned depth) {
    for (enum stack_kind kind = STACK_MEMORY_LIMIT; kind > STACK_OTHER; kind--)
        if (has_kernel_frame(stack, depth, kernel_functions[kind]) ||
            (kind == STACK_DISK && has_kernel_frame(stack, depth, sync_functions)))
            return kind;
    if (!has_kernel_frame(stack, depth,
                          PREFIXES("futex_wait", "__futex_wait", "do_semtimedop", "__do_semtimedop", "ep_poll",
                                   "do_epoll_wait", "do_sys_poll")))
        return STACK_OTHER;
    for (unsigned i = 0, user_frames = 0; i < depth && user_frames < LOCK_FRAMES_MAX; i++) {
        if (source_location_is_in_kernel(stack[i]) || !stack[i]->named)
            continue;
        if (is_locking(stack[i]))
            return STACK_LOCK;
        if (!stack[i]->is_library && !is_waiting(stack[i]))
            break;
        user_frames += !stack[i]->outer;
    }
    return STACK_OTHER;
}

bool stack_is_in_lock(const struct source_location *const *stack, unsigned depth) {
    for (unsigned i = 0, user_frames = 0; i < depth && stack[i] && user_frames < LOCK_FRAMES_MAX; i++) {
        if (source_location_is_in_kernel(stack[i]))
            continue;
        if (!stack[i]->is_library)
            return false;
        if (stack[i]->named &&
            text_has_any_prefix(stack[i]->function + strspn(stack[i]->function, "_"),
                                PREFIXES("pthread_mutex_", "pthread_rwlock_", "pthread_spin_", "lll_lock_",
                                         "GI___lll_lock_", "GI___pthread_mutex_", "ObjectMonitor::")))
            return true;
        user_frames++;
    }
    return false;
}

const char *stack_disk_operation(const struct source_location *const *stack, unsigned depth) {
    if (has_kernel_frame(stack, depth, sync_functions))
        return "fsync";
    if (has_kernel_frame(stack, depth, kernel_functions[STACK_FAULT]))
        return "page fault";
    return has_kernel_frame(stack, depth, PREFIXES("vfs_read", "do_iter_read"))     ? "read"
           : has_kernel_frame(stack, depth, PREFIXES("vfs_write", "do_iter_write")) ? "write"
                                                                                    : "I/O";
}

static bool is_in_system_library(const struct source_location *location) {
    return text_has_any_prefix(location->module, PREFIXES("[kernel]", "[bpf]", "[vdso]", "libc.so", "libc-",
                                                          "libpthread", "libstdc++", "libc++", "ld-"));
}

/* A program that the system has installed is all library. */
const struct source_location *stack_own_frame(const struct source_location *const *stack, unsigned depth) {
    unsigned own = depth, installed = depth, user = depth;
    for (unsigned i = depth; i-- > 0;) {
        own = !stack[i]->is_library && stack[i]->named && !g_str_has_suffix(stack[i]->function, "@plt") ? i : own;
        installed = !is_in_system_library(stack[i]) && stack[i]->named ? i : installed;
        user = source_location_is_in_kernel(stack[i]) ? user : i;
    }
    unsigned first = own < depth         ? own
                     : installed < depth ? installed
                     : user < depth      ? user
                                         : 0,
             past = first, layers = 0;
    for (; past < depth && (!stack[past]->named || is_waiting(stack[past])); past++)
        layers += stack[past]->named;
    return stack[layers > 1 && past < depth && !is_in_system_library(stack[past]) &&
                         stack[past]->is_library == stack[first]->is_library
                     ? past
                     : first];
}
