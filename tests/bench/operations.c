#include "operations.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <glib.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    PAGE = 4096,
    FAULTED_PAGES = 16,
    WARM_UP_NS = 2000000,
    BATCH_NS = 200000,
    REQUEST_NS = 25000,
    OUTLIER_FACTOR = 3,
    STALL_MIN_NS = 1000,
    STALL_MAX_NS = 200000
};

struct peer {
    int send_fd, receive_fd;
    pid_t pid;
};

static struct peer own_pipe, piped, served;
static long steps_per_request;
static cpu_set_t all_cpus, last_cpu;

static void require(bool is_true, const char *what) {
    if (!is_true)
        g_error("%s: %s", what, g_strerror(errno));
}

static void compute(void) {
    uint64_t value = 1;
    for (long i = 0; i < steps_per_request; i++) {
        value = value * 6364136223846793005U + 1;
        __asm__ volatile("" : "+r"(value));
    }
}

static void round_trip(const struct peer *peer) {
    char byte = 0;
    require(write(peer->send_fd, &byte, 1) == 1 && read(peer->receive_fd, &byte, 1) == 1, "round trip");
}

static void reference(void) {
    round_trip(&own_pipe);
}

static void ping(void) {
    round_trip(&piped);
}

static void request(void) {
    compute();
    round_trip(&served);
}

static void map_code(void) {
    munmap(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE);
}

static void *return_argument(void *argument) {
    return argument;
}

static void start_thread(void) {
    pthread_t thread;
    require(pthread_create(&thread, NULL, return_argument, NULL) == 0 && pthread_join(thread, NULL) == 0, "thread");
}

static void load_library(void) {
    void *library = dlopen("libresolv.so.2", RTLD_NOW);
    require(library && dlclose(library) == 0, "dlopen");
}

static void fault_pages(void) {
    static volatile char memory[FAULTED_PAGES * PAGE] __attribute__((aligned(PAGE)));
    for (size_t at = 0; at < sizeof memory; at += PAGE)
        memory[at] = 1;
    madvise((void *)memory, sizeof memory, MADV_DONTNEED);
}

static void execute(void) {
    pid_t child = fork();
    if (child == 0)
        _exit(execl("/bin/true", "true", NULL));
    require(child > 0 && waitpid(child, NULL, 0) == child, "fork");
}

static double time_batch(void (*operation)(void), long count) {
    int64_t start_ns = clock_now_ns();
    for (long i = 0; i < count; i++)
        operation();
    return (double)(clock_now_ns() - start_ns) / (double)count;
}

/* Also warms it up. */
static double least_ns(void (*operation)(void)) {
    double least = INFINITY;
    for (int64_t end_ns = clock_now_ns() + WARM_UP_NS; clock_now_ns() < end_ns;) {
        double ns = time_batch(operation, 2);
        least = MIN(least, ns);
    }
    return least;
}

/* Recorders, and other programs that are started between the measurements, may use all CPUs. */
static void set_pinned(bool is_pinned) {
    require(sched_setaffinity(0, sizeof all_cpus, is_pinned ? &last_cpu : &all_cpus) == 0, "affinity");
}

static struct peer start_echo(int send_fd, int in_fd, int out_fd, int receive_fd) {
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (char byte; read(in_fd, &byte, 1) == 1 && write(out_fd, &byte, 1) == 1;) {
        }
        _exit(0);
    }
    require(pid > 0, "fork");
    close(in_fd);
    if (out_fd != in_fd)
        close(out_fd);
    return (struct peer){send_fd, receive_fd, pid};
}

static struct peer serve_on_loopback(void) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    require(bind(listener, (void *)&address, size) == 0 && listen(listener, 1) == 0 &&
                getsockname(listener, (void *)&address, &size) == 0 && connect(client, (void *)&address, size) == 0,
            "loopback");
    int server = accept(listener, NULL, NULL);
    close(listener);
    return start_echo(client, server, server, client);
}

void operations_begin(void) {
    int last = CPU_SETSIZE - 1, own[2] = {0}, there[2] = {0}, back[2] = {0};
    require(sched_getaffinity(0, sizeof all_cpus, &all_cpus) == 0 && pipe(own) == 0 && pipe(there) == 0 &&
                pipe(back) == 0,
            "pipe");
    while (!CPU_ISSET(last, &all_cpus))
        last--;
    CPU_ZERO(&last_cpu);
    CPU_SET(last, &last_cpu);
    set_pinned(true);
    own_pipe = (struct peer){own[1], own[0]};
    piped = start_echo(there[1], there[0], back[1], back[0]);
    served = serve_on_loopback();
    steps_per_request = 0;
    double computing_ns = MAX(REQUEST_NS - least_ns(request), 0);
    steps_per_request = 10000;
    steps_per_request = lround((double)steps_per_request * computing_ns / least_ns(compute));
    set_pinned(false);
}

static void end_peer(struct peer peer) {
    if (peer.pid && kill(peer.pid, SIGKILL) == 0)
        waitpid(peer.pid, NULL, 0);
    close(peer.send_fd);
    if (peer.receive_fd != peer.send_fd)
        close(peer.receive_fd);
}

void operations_end(void) {
    end_peer(own_pipe);
    end_peer(piped);
    end_peer(served);
}

/* A batch that takes far too long has lost the CPU to the hypervisor or to another task. */
double operation_time(enum operation operation, int64_t length_ns) {
    static void (*const functions[OPERATION_COUNT])(void) = {map_code,    start_thread, request, load_library,
                                                             fault_pages, execute,      ping};
    set_pinned(true);
    double least = least_ns(functions[operation]), reference_least = least_ns(reference), sum = 0, reference_sum = 0;
    for (int64_t end_ns = clock_now_ns() + length_ns; clock_now_ns() < end_ns || sum == 0;) {
        double ns = time_batch(functions[operation], 1 + (long)(BATCH_NS / least));
        double reference_ns = time_batch(reference, 1 + (long)(BATCH_NS / reference_least));
        if (ns > OUTLIER_FACTOR * least || reference_ns > OUTLIER_FACTOR * reference_least)
            continue;
        sum += ns;
        reference_sum += reference_ns;
    }
    set_pinned(false);
    return sum / reference_sum;
}

double operation_stall_factor(int64_t length_ns) {
    set_pinned(true);
    int64_t start_ns = clock_now_ns(), last_ns = start_ns, stalled_ns = 0;
    for (int64_t time_ns; (time_ns = clock_now_ns()) < start_ns + length_ns; last_ns = time_ns)
        stalled_ns += time_ns - last_ns > STALL_MIN_NS && time_ns - last_ns < STALL_MAX_NS ? time_ns - last_ns : 0;
    set_pinned(false);
    return (double)length_ns / (double)(length_ns - stalled_ns);
}
