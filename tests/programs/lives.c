/* "lives MODE [PROGRAM...]": processes that change or hand on their identity. Each PROGRAM is a build of hot.c. */
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

enum {
    REUSED_PID = 5000
};

static void become(const char *program) {
    execl(program, program, "0.2", NULL);
    require(false, program);
}

OPAQUE static void before_exec(void) {
    SPIN(0.2);
}

OPAQUE static void *exec_from_thread(void *program) {
    before_exec();
    become(program);
    return NULL;
}

/* Works when /proc/PID no longer shows the memory of the process. */
OPAQUE static void *survivor(void *main_thread) {
    pthread_join(*(pthread_t *)main_thread, NULL);
    SPIN(0.3);
    return NULL;
}

/* For a PID namespace that was made for the purpose. */
static void run_with_reused_pid(const char *program) {
    pid_t wanted = REUSED_PID;
    struct clone_args arguments = {.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&wanted, .set_tid_size = 1};
    long pid = syscall(SYS_clone3, &arguments, sizeof arguments);
    require(pid >= 0, "clone3");
    if (pid == 0)
        become(program);
    require(wait(NULL) == REUSED_PID, "wait");
}

int main(int argc, char **argv) {
    static pthread_t main_thread, other;
    require(argc >= 2, "arguments");
    main_thread = pthread_self();
    if (strcmp(argv[1], "exec") == 0) {
        exec_from_thread(argv[2]);
    } else if (strcmp(argv[1], "thread-exec") == 0) {
        pthread_create(&other, NULL, exec_from_thread, argv[2]);
        pthread_join(other, NULL);
    } else if (strcmp(argv[1], "main-exits") == 0) {
        pthread_create(&other, NULL, survivor, &main_thread);
        pthread_exit(NULL);
    }
    for (int i = 2; i < argc; i++)
        run_with_reused_pid(argv[i]);
    return 0;
}
