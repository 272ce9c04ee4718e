#include "servers.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "paths.h"

static int connect_to(const struct sockaddr *address, socklen_t size) {
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, address, size) == 0)
        return fd;
    close(fd);
    return -1;
}

/* Returns the server once it accepts connections; otherwise frees it. */
static struct child *await_listener(struct child *server, const struct sockaddr *address, socklen_t size) {
    for (gint64 since_us = g_get_monotonic_time(); keep_waiting(since_us) && child_is_running(server);) {
        int fd = connect_to(address, size);
        if (fd >= 0) {
            close(fd);
            return server;
        }
    }
    child_stop(server, SIGKILL);
    g_printerr("the server did not start (status %d): %s%s\n", server->status, server->out, server->err);
    child_free(server);
    return NULL;
}

static struct sockaddr_un socket_of_store(const char *store) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (g_strlcpy(address.sun_path, path_join(store, "control.sock"), sizeof address.sun_path) >=
        sizeof address.sun_path)
        g_error("%s is too long a path for a socket; set a shorter TMPDIR", store);
    return address;
}

int daemon_connect(const char *store) {
    struct sockaddr_un address = socket_of_store(store);
    return connect_to((struct sockaddr *)&address, sizeof address);
}

struct child *daemon_start(const char *store, const char *const *flags) {
    struct sockaddr_un address = socket_of_store(store);
    const char *const *head = flags && g_strv_contains(flags, "--config")
                                  ? ARGS(path_ringsided(), "--store", store)
                                  : ARGS(path_ringsided(), "--store", store, "--config", "/dev/null");
    return await_listener(child_start_joined(head, flags), (struct sockaddr *)&address, sizeof address);
}

static struct sockaddr_in free_loopback_address(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0)
        g_error("cannot find a free port: %s", g_strerror(errno));
    close(fd);
    return address;
}

const char *loopback_free_port(void) {
    g_autofree char *port = g_strdup_printf("%u", ntohs(free_loopback_address().sin_port));
    return g_intern_string(port);
}

struct child *redis_start(const char **ret_port) {
    struct sockaddr_in address = free_loopback_address();
    g_autofree char *port = g_strdup_printf("%u", ntohs(address.sin_port));
    struct child *server = child_start(
        ARGS("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--appendonly", "no"), NULL);
    server = await_listener(server, (struct sockaddr *)&address, sizeof address);
    if (server)
        *ret_port = g_intern_string(port);
    return server;
}

struct child *sshd_start(const char *folder, const char **ret_port, GStrv *ret_flags) {
    struct sockaddr_in address = free_loopback_address();
    g_autofree char *port = g_strdup_printf("%u", ntohs(address.sin_port));
    /* As root, sshd wants a user and a folder that its package would have made. It gets them in a namespace. */
    const char *script =
        "cd \"$0\"; for key in key host_key; do ssh-keygen -q -t ed25519 -N '' -f $key; done\n"
        "cp key.pub authorized_keys; echo \"[127.0.0.1]:$1 $(cat host_key.pub)\" >known_hosts\n"
        "echo 'Authorised use only' >banner\n"
        "set -- \"$(command -v sshd)\" -D -e -f /dev/null -h \"$PWD/host_key\" -o ListenAddress=127.0.0.1:$1 "
        "-o PidFile=none -o \"AuthorizedKeysFile=$PWD/authorized_keys\" -o \"Banner=$PWD/banner\" -o StrictModes=no "
        "-o PasswordAuthentication=no -o KbdInteractiveAuthentication=no -o PermitUserRC=no -o \"SetEnv=HOME=$PWD\"\n"
        "[ $(id -u) = 0 ] || exec \"$@\"\n"
        "printf 'root:*:0:0::%s:/bin/sh\\nsshd:*:65534:65534::/run/sshd:/bin/false\\n' \"$PWD\" >passwd\n"
        "echo 'root:*:::::::' >shadow\n"
        "exec unshare -m sh -ec 'mount --bind passwd /etc/passwd; mount --bind shadow /etc/shadow\n"
        "mount -t tmpfs none /run; mkdir /run/sshd; exec \"$@\"' sh \"$@\"";
    struct child *server = await_listener(child_start(ARGS("sh", "-ec", script, folder, port), NULL),
                                          (struct sockaddr *)&address, sizeof address);
    g_autofree char *known = g_strdup_printf("UserKnownHostsFile=%s/known_hosts", folder);
    *ret_port = g_intern_string(port);
    *ret_flags = g_strdupv((char **)ARGS("--identity", path_join(folder, "key"), "--ssh-option", known, "--ssh-option",
                                         "ProxyCommand=none", "--ssh-option", "ControlPath=none", "--ssh-option",
                                         "KexAlgorithms=curve25519-sha256"));
    return server;
}
