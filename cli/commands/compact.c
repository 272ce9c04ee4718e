/* ringside compact. */
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "cli/commands/commands.h"
#include "cli/common/progress_line.h"
#include "cli/record/store_connection.h"
#include "history/compaction.h"

enum {
    NOBODY = 65534
};

/* Compaction parses the debug info of any user's binaries, and the daemon writes for it. So root becomes nobody in the
 * store's groups, or if that could not read the store, root without capabilities. */
static int drop_privileges(int store_fd, GError **error) {
    struct stat folder, marker;
    if (fstat(store_fd, &folder) < 0 || fstatat(store_fd, STORE_MARKER, &marker, 0) < 0)
        return error_errno(error, "cannot read the store");
    bool is_for_group = (folder.st_mode & (S_IRGRP | S_IXGRP)) == (S_IRGRP | S_IXGRP) && marker.st_mode & S_IRGRP;
    if (is_for_group && setgroups(3, (gid_t[]){folder.st_gid, marker.st_gid, getegid()}) == 0 &&
        setresgid(NOBODY, NOBODY, NOBODY) == 0 && setresuid(NOBODY, NOBODY, NOBODY) == 0)
        return 0;
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_capset, &header, none) < 0)
        return error_errno(error, "cannot drop privileges");
    return 0;
}

static int compact(struct options *options, GError **error) {
    g_autoptr(store_connection) connection = NULL;
    int r = store_connection_open(options->request.store, &connection, error);
    if (r != 0)
        return r;
    struct store_client *client = &connection->client;
    bool has_daemon = connection->fd >= 0;
    int64_t until_ns = clock_read_ns(CLOCK_REALTIME);
    if (has_daemon)
        r = store_client_ask(client, "compact", 0, error) ?: store_client_ask(client, "flush", 0, error);

    /* The folders above the store may be closed to nobody. */
    auto_fd int store_fd = open(client->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", store_fd);
    if (r == 0 && has_daemon && geteuid() == 0) {
        client->path = path;
        r = drop_privileges(store_fd, error);
    }
    progress_line_show("compacting");
    /* The counters of the last second may not have been read yet. */
    until_ns -= has_daemon ? NS_PER_S : 0;
    return r
               ?: compact_store(client, options->has_whole_minutes ? step_floor(until_ns, NS_PER_MINUTE) : until_ns,
                                error);
}

const struct command compact_command = {
    .name = "compact",
    .summary = "Copy runs out of the rings, and sum the rings into rollups; the service does this by itself",
    .example = "sudo ringside compact",
    .flags =
        (const struct flag[]){{"whole-minutes", SWITCH(has_whole_minutes), "Leave the current minute for later"}, {0}},
    .execute = compact,
};
