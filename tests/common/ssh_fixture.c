#include "ssh_fixture.h"

#include <unistd.h>

const char *address;
static GStrv ssh_flags;

void need_sshd(void) {
    need_program("ssh");
    need_program("sshd");
    if (geteuid() == 0)
        need_namespaces("-m");
}

void start_sshd(void) {
    need_sshd();
    const char *port = NULL;
    own(sshd_start(scratch, &port, &ssh_flags));
    address = text_of("127.0.0.1:%s", port);
}

struct child *remotely(const char *program, const char *const *arguments) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, path_ringside(), arguments[0], "--remote-path", program, NULL);
    g_strv_builder_addv(builder, (const char **)ssh_flags);
    g_strv_builder_addv(builder, (const char **)arguments + 1);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    return own(child_run((const char *const *)command));
}

const char *write_script(const char *name, const char *body) {
    const char *path = write_file(name, text_of("#!/bin/sh\n%s\n", body));
    shell(text_of("chmod +x '%s'", name));
    return path;
}
