#include "daemon/common/notify.h"

#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/fd.h"

void notify_send(const char *state) {
    const char *path = g_getenv("NOTIFY_SOCKET") ?: "";
    struct sockaddr_un address = {AF_UNIX};
    if ((*path != '/' && *path != '@') ||
        g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        return;
    address.sun_path[0] = *path == '@' ? 0 : '/';
    auto_fd int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    sendto(fd, state, strlen(state), MSG_NOSIGNAL, (const struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path)));
}

uint64_t notify_watchdog_us(void) {
    const char *pid = g_getenv("WATCHDOG_PID");
    return !pid || g_ascii_strtoll(pid, NULL, 10) == getpid()
               ? g_ascii_strtoull(g_getenv("WATCHDOG_USEC") ?: "", NULL, 10)
               : 0;
}
