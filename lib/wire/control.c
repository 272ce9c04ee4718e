#include "wire/control.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"

#define STATUS_TIMEOUT_MS 5000

struct sockaddr_un control_address(int store_fd) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/control.sock", store_fd);
    return address;
}

int control_connect(const char *path, GError **error) {
    auto_fd int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    auto_fd int fd = folder < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = control_address(folder);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return g_steal_fd(&fd);
    if (errno == ENOENT || errno == ECONNREFUSED)
        return error_set(error, ECONNREFUSED, "no daemon is running on %s", path);
    if (errno == EACCES)
        return error_set(error, EACCES, "no permission to use the store %s; use its owner or group, or sudo", path);
    return error_errno(error, "cannot reach the daemon of %s", path);
}

json_object *control_request(const char *type) {
    json_object *request = json_object_new_object();
    doc_set_string(request, "type", type);
    doc_set_int(request, "version", WIRE_VERSION);
    return request;
}

static int receive(int fd, int timeout_ms, json_object **ret_reply, GError **error) {
    auto_bytes struct bytes received = {0};
    for (;;) {
        int r = frame_take(&received, ret_reply);
        if (r != 0)
            return r > 0 ? 0 : error_set(error, EBADMSG, "the daemon's reply is malformed");
        if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms)) == 0)
            return error_set(error, ETIMEDOUT, "the daemon did not answer in %d s; is it stopped?", timeout_ms / 1000);
        if (frame_read_more(fd, &received) <= 0)
            return error_set(error, ECONNRESET, "the daemon went away");
    }
}

int control_call(int fd, json_object *request, int timeout_ms, json_object **ret_reply, GError **error) {
    auto_bytes struct bytes frame = {0};
    frame_encode(request, &frame);
    if (frame.size > FRAME_SIZE_MAX)
        return error_set(error, EMSGSIZE, "the request is larger than the daemon's limit of %d bytes", FRAME_SIZE_MAX);
    if (TEMP_FAILURE_RETRY(send(fd, frame.data, frame.size, MSG_NOSIGNAL)) != (ssize_t)frame.size)
        return error_set(error, ECONNRESET, "the daemon went away");
    g_autoptr(json_object) reply = NULL;
    int r = receive(fd, timeout_ms, &reply, error);
    if (r < 0)
        return r;
    if (doc_string(reply, "error"))
        return error_set(error, EREMOTEIO, "%s", doc_string(reply, "error"));
    if (ret_reply)
        *ret_reply = g_steal_pointer(&reply);
    return 0;
}

int control_status(const char *store, json_object **ret_reply, GError **error) {
    auto_fd int fd = control_connect(store, error);
    g_autoptr(json_object) status = control_request("status");
    return fd < 0 ? fd : control_call(fd, status, STATUS_TIMEOUT_MS, ret_reply, error);
}
