/* A server blocks thousands of times a second for requests, and twice for long on a lock in the heap. The first holder
 * sleeps, and the second syncs a file. With "serve" or "ask" it is a server or a client on two FIFOs. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int requests[2], replies[2];
static pthread_mutex_t *table;
static volatile int stop;

__attribute__((noinline)) static void look_up(void) {
    pthread_mutex_lock(table); /* line: lock */
    pthread_mutex_unlock(table);
    __asm__ volatile("");
}

static void *serve(void *unused) {
    for (char request = 0; read(requests[0], &request, 1) == 1;) {
        look_up();
        if (write(replies[1], &request, 1) != 1)
            break;
    }
    return unused;
}

static void *ask(void *unused) {
    for (char request = 0; !stop && write(requests[1], &request, 1) == 1 && read(replies[0], &request, 1) == 1;)
        continue;
    close(requests[1]);
    return unused;
}

__attribute__((noinline)) static void nap(void) {
    pthread_mutex_lock(table);
    usleep(150000);
    pthread_mutex_unlock(table);
    __asm__ volatile("");
}

__attribute__((noinline)) static void flush_log(int fd) {
    pthread_mutex_lock(table);
    for (int i = 0; i < 1000; i++)
        if (write(fd, "x", 1) != 1 || fsync(fd) != 0)
            abort();
    pthread_mutex_unlock(table);
    __asm__ volatile("");
}

int main(int argc, char **argv) {
    pthread_t threads[2];
    table = calloc(1, sizeof(pthread_mutex_t));
    if (argc > 1) {
        requests[0] = requests[1] = open("requests", O_RDWR);
        replies[0] = replies[1] = open("replies", O_RDWR);
        if (strcmp(argv[1], "serve") == 0)
            return serve(NULL) != NULL;
        pthread_create(&threads[1], NULL, ask, NULL);
        usleep(100000);
    } else {
        if (pipe(requests) || pipe(replies))
            return 1;
        pthread_create(&threads[0], NULL, serve, NULL);
        pthread_create(&threads[1], NULL, ask, NULL);
        usleep(200000);
        nap();
        usleep(200000);
        flush_log(open("log", O_WRONLY | O_CREAT, 0600));
    }
    stop = 1;
    return pthread_join(threads[1], NULL);
}
