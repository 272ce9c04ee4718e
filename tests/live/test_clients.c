/* Clients of the daemon that are stuck or idle cost the others nothing. */
#include "common/fixture.h"
#include "wire/control.h"
#include "wire/remote_protocol.h"
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

LIVE_SUITE(clients);

/* Returns once serve has begun to write more than its pipe holds, which nobody reads. */
static int start_unread_serve(GPid *ret_pid) {
    struct channel channel = {-1, -1, -1};
    cr_assert(g_spawn_async_with_pipes(NULL, (char **)ARGS(path_ringside(), "serve", "--store", store), NULL,
                                       G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, ret_pid, &channel.out_fd, &channel.in_fd,
                                       NULL, NULL));
    cr_assert_eq(remote_send(&channel, MESSAGE_COMMAND, parsed("{\"command\": \"events\", \"flags\": {}}"), NULL), 0);
    close(channel.out_fd);
    int size = fcntl(channel.in_fd, F_GETPIPE_SZ), held = 0;
    for (gint64 since_us = g_get_monotonic_time(); held < size / 2 && keep_waiting(since_us);)
        ioctl(channel.in_fd, FIONREAD, &held);
    cr_assert_geq(held, size / 2);
    return channel.in_fd;
}

/* Asks until the daemon hangs up, and reads no reply. */
static void ask_without_reading(void) {
    int fd = daemon_connect(store);
    g_autoptr(json_object) request = control_request("status");
    auto_bytes struct bytes frame = {0};
    frame_encode(request, &frame);
    int replied = 0, held = 0;
    for (bool is_open = true; is_open && send(fd, frame.data, frame.size, MSG_NOSIGNAL) > 0; replied = held) {
        for (gint64 since_us = g_get_monotonic_time(); is_open && held == replied; ioctl(fd, FIONREAD, &held)) {
            cr_assert(keep_waiting(since_us), "the daemon waits for its client");
            is_open = poll(&(struct pollfd){fd, POLLRDHUP}, 1, 0) == 0;
        }
    }
    cr_expect_gt(replied, 0);
    close(fd);
}

Test(clients, stuck_clients_do_not_stall_collection) {
    start_daemon(NULL);
    for (int64_t switches = 0; switches < 30000;)
        switches += printed_number(run_workload("storm", "0.1"), "switches");
    GPid serve = 0;
    int unread = start_unread_serve(&serve), halfway = daemon_connect(store);
    cr_assert_eq(write(halfway, "\0\0\1\0half", 8), 8);
    ask_without_reading();
    struct child *storm = run_workload("storm", "0.1");
    expect_near("switches", json_sum(ROWS("sched", "--pid", text_of("%d", storm->pid)), "switches"),
                printed_number(storm, "switches"), 0, 20);
    cr_expect_eq(waitpid(serve, NULL, WNOHANG), 0, "serve was not stuck");
    close(unread);
    close(halfway);
    waitpid(serve, NULL, 0);
}

static int call(int fd, const char *type) {
    g_autoptr(json_object) request = control_request(type);
    doc_set_string(request, "name", "held");
    return control_call(fd, request, 60000, NULL, NULL);
}

/* The daemon knows a client by the user that it was when it connected. */
static int connect_as_nobody(void) {
    cr_assert(chmod(scratch, 0711) == 0 && chmod(store, 0711) == 0 &&
              chmod(path_join(store, "control.sock"), 0666) == 0);
    cr_assert_eq(seteuid(65534), 0);
    int fd = daemon_connect(store);
    cr_assert(seteuid(0) == 0 && fd >= 0);
    return fd;
}

Test(clients, idle_connections_make_room_for_others) {
    start_daemon(NULL);
    int other_user = connect_as_nobody(), with_run = daemon_connect(store), first_idle = daemon_connect(store);
    cr_assert_eq(call(with_run, "begin"), 0);
    for (int i = 0; i < 300; i++)
        cr_assert_geq(daemon_connect(store), 0);
    record("split", "0.1");
    cr_expect_eq(call(other_user, "status"), 0);
    cr_expect_eq(call(with_run, "end"), 0);
    cr_expect_eq(call(first_idle, "status"), -ECONNRESET);
}
