/* The line that shows a slow command at work. Each command here waits until the test lets it go on. */
#include "common/terminal.h"

SUITE(progress);

Test(progress, shows_on_a_terminal_and_is_erased_before_output) {
    terminal_start();
    shell("mkfifo gate");
    terminal_type("cat gate | ringside import -");
    terminal_await("^ringside: importing \\(\\d+ s\\)$");
    shell("echo 'not a recording' >gate");
    cr_expect_null(strstr(terminal_await("^ringside: cannot import"), "importing"));
}

Test(progress, counts_the_hosts_that_have_answered) {
    terminal_start();
    shell("mkfifo gate");
    write_script("ssh", "case $* in *slow.invalid*) cat gate; esac");
    terminal_type("PATH=$PWD:$PATH ringside top --host quick.invalid --host slow.invalid");
    terminal_await("^ringside: waiting for the hosts, 50% ");
    shell(": >gate");
    cr_expect_null(strstr(terminal_await("^ringside: slow.invalid: "), "waiting"));
}

Test(progress, leaves_a_prompt_of_ssh_alone) {
    terminal_start();
    write_script("ssh", "printf 'Trust it? ' >/dev/tty; sleep 1.5; printf 'Well?' >/dev/tty; read -r _ </dev/tty");
    terminal_type("PATH=$PWD:$PATH ringside top --host new.invalid");
    terminal_await("^Trust it\\? Well\\?$");
}

Test(progress, leaves_a_recorded_command_alone) {
    need_recording();
    terminal_start();
    terminal_type("ringside run -- sh -c 'printf one; sleep 1.5; echo two'; echo status $?");
    terminal_await("^onetwo$(?s).*^status 0");
}

/* A query waits two seconds for a daemon that is stopped. */
Test(progress, is_not_written_to_a_file) {
    struct child *daemon = start_daemon(NULL);
    child_signal(daemon, SIGSTOP);
    struct child *top = succeed(RINGSIDE("top"));
    cr_expect_not_null(strstr(top->out, "the daemon is stopped"));
    cr_expect_str_empty(top->err);
}
