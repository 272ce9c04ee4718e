/* operation-loop MS OPERATION...: repeats each operation for so long, on one CPU, and prints its name and its mean time
 * in nanoseconds. Waking an idle CPU would add noise. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    FAULTED_PAGES = 16,
    WARM_UP_NS = 2000000,
    BATCH_NS = 100000,
    REQUEST_NS = 20000 /* of computing, to which the round trip adds */
};

static int send_fd, receive_fd;
static long steps_per_request;

static int64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void require(int is_true, const char *what) {
    if (is_true)
        return;
    perror(what);
    exit(1);
}

static void compute(void) {
    uint64_t value = 1;
    for (long i = 0; i < steps_per_request; i++) {
        value = value * 6364136223846793005U + 1;
        __asm__ volatile("" : "+r"(value));
    }
}

static void round_trip(void) {
    char byte = 0;
    require(write(send_fd, &byte, 1) == 1 && read(receive_fd, &byte, 1) == 1, "round trip");
}

static void request(void) {
    compute();
    round_trip();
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
    void *library = dlopen("libz.so.1", RTLD_NOW);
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

static void start_echo(int in_fd, int out_fd) {
    if (fork() == 0) {
        close(send_fd);
        for (char byte; read(in_fd, &byte, 1) == 1 && write(out_fd, &byte, 1) == 1;) {
        }
        _exit(0);
    }
}

static void connect_pipes(void) {
    int there[2], back[2];
    require(pipe(there) == 0 && pipe(back) == 0, "pipe");
    send_fd = there[1];
    receive_fd = back[0];
    start_echo(there[0], back[1]);
}

static void connect_loopback(void) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    receive_fd = send_fd = socket(AF_INET, SOCK_STREAM, 0);
    require(bind(listener, (void *)&address, size) == 0 && listen(listener, 1) == 0 &&
                getsockname(listener, (void *)&address, &size) == 0 && connect(send_fd, (void *)&address, size) == 0,
            "loopback");
    int served = accept(listener, NULL, NULL);
    start_echo(served, served);
}

/* The clock is read once for each batch of operations. */
static double mean_ns(void (*operation)(void), int64_t length_ns) {
    long count = 0, batch = 1;
    int64_t start_ns = now_ns(), end_ns = start_ns;
    while (end_ns - start_ns < length_ns) {
        for (long i = 0; i < batch; i++)
            operation();
        count += batch;
        int64_t before_ns = end_ns;
        end_ns = now_ns();
        batch *= end_ns - before_ns < BATCH_NS ? 2 : 1;
    }
    return (double)(end_ns - start_ns) / (double)count;
}

static void pin_to_last_cpu(void) {
    cpu_set_t cpus;
    int last = CPU_SETSIZE - 1;
    require(sched_getaffinity(0, sizeof cpus, &cpus) == 0, "affinity");
    while (!CPU_ISSET(last, &cpus))
        last--;
    CPU_ZERO(&cpus);
    CPU_SET(last, &cpus);
    require(sched_setaffinity(0, sizeof cpus, &cpus) == 0, "affinity");
}

static const struct {
    const char *name;
    void (*run)(void), (*prepare)(void);
} operations[] = {{"compute", compute},
                  {"code", map_code},
                  {"thread", start_thread},
                  {"request", request, connect_loopback},
                  {"pipe", round_trip, connect_pipes},
                  {"dlopen", load_library},
                  {"faults", fault_pages},
                  {"exec", execute}};

/* The environment's STEPS is the size of a request. Without it, the program prints a fitting one. */
int main(int argc, char **argv) {
    pin_to_last_cpu();
    steps_per_request = getenv("STEPS") ? strtol(getenv("STEPS"), NULL, 10) : 10000;
    if (!getenv("STEPS"))
        return printf("%.0f\n", (double)steps_per_request * REQUEST_NS / mean_ns(compute, 10 * (int64_t)WARM_UP_NS)) <
               0;
    for (int i = 2; i < argc; i++) {
        for (size_t j = 0; j < sizeof operations / sizeof *operations; j++) {
            if (strcmp(argv[i], operations[j].name) != 0)
                continue;
            if (operations[j].prepare)
                operations[j].prepare();
            mean_ns(operations[j].run, WARM_UP_NS);
            printf("%s %.2f\n", argv[i], mean_ns(operations[j].run, strtol(argv[1], NULL, 10) * 1000000));
            (void)fflush(stdout);
            if (operations[j].prepare)
                require(close(send_fd) == 0 && wait(NULL) > 0, "echo");
        }
    }
    return 0;
}
