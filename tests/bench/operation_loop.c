/* operation-loop MS OPERATION...: repeats each operation for so long, on one CPU, since waking an idle one adds noise.
 *
 * A virtual machine's speed changes by several percent from moment to moment. So each batch of operations is followed
 * by one of a reference: system calls that no recorder sees. For each operation it prints the name, the mean
 * nanoseconds, and the time in units of the reference. Interrupts slow both alike, so "stalls" prints the factor by
 * which they slow a loop. */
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
    BATCH_NS = 200000,
    OUTLIER_FACTOR = 3,
    STALL_MIN_NS = 1000,
    STALL_MAX_NS = 200000,
    REQUEST_NS = 20000 /* of computing, to which the round trip adds */
};

static int send_fd, receive_fd, own_pipe[2];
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

static void reference(void) {
    char byte = 0;
    require(write(own_pipe[1], &byte, 1) == 1 && read(own_pipe[0], &byte, 1) == 1, "reference");
}

static double time_batch(void (*operation)(void), long count) {
    int64_t start_ns = now_ns();
    for (long i = 0; i < count; i++)
        operation();
    return (double)(now_ns() - start_ns) / (double)count;
}

/* Also warms it up. */
static double least_ns(void (*operation)(void)) {
    double least = 1e18;
    for (int64_t end_ns = now_ns() + WARM_UP_NS; now_ns() < end_ns;) {
        double ns = time_batch(operation, 2);
        least = ns < least ? ns : least;
    }
    return least;
}

/* A batch that takes far too long has lost the CPU to the hypervisor or to another task. */
static void measure(const char *name, void (*operation)(void), int64_t length_ns) {
    double operation_least = least_ns(operation), reference_least = least_ns(reference), sum = 0, reference_sum = 0,
           batches = 0;
    for (int64_t end_ns = now_ns() + length_ns; now_ns() < end_ns || !batches;) {
        double ns = time_batch(operation, 1 + (long)(BATCH_NS / operation_least));
        double reference_ns = time_batch(reference, 1 + (long)(BATCH_NS / reference_least));
        if (ns > OUTLIER_FACTOR * operation_least || reference_ns > OUTLIER_FACTOR * reference_least)
            continue;
        sum += ns;
        reference_sum += reference_ns;
        batches++;
    }
    printf("%s %.2f %.5f\n", name, sum / batches, sum / reference_sum);
}

static void measure_stalls(int64_t length_ns) {
    int64_t start_ns = now_ns(), last_ns = start_ns, stalled_ns = 0;
    for (int64_t time_ns; (time_ns = now_ns()) < start_ns + length_ns; last_ns = time_ns)
        stalled_ns += time_ns - last_ns > STALL_MIN_NS && time_ns - last_ns < STALL_MAX_NS ? time_ns - last_ns : 0;
    printf("stalls 0 %.6f\n", (double)length_ns / (double)(length_ns - stalled_ns));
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
} operations[] = {{"code", map_code},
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
        return printf("%.0f\n", (double)steps_per_request * REQUEST_NS / least_ns(compute)) < 0;
    require(argc > 2 && pipe(own_pipe) == 0, "usage");
    int64_t length_ns = strtol(argv[1], NULL, 10) * 1000000;
    for (int i = 2; i < argc; i++) {
        if (strcmp(argv[i], "stalls") == 0)
            measure_stalls(length_ns);
        for (size_t j = 0; j < sizeof operations / sizeof *operations; j++) {
            if (strcmp(argv[i], operations[j].name) != 0)
                continue;
            if (operations[j].prepare)
                operations[j].prepare();
            measure(argv[i], operations[j].run, length_ns);
            (void)fflush(stdout);
            if (operations[j].prepare)
                require(close(send_fd) == 0 && wait(NULL) > 0, "echo");
        }
    }
    return 0;
}
