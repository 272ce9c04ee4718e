/* Truth: false sharing. Each thread stores to `balance` of its own heap account under its own mutex. The mutexes are
 * far apart, but the accounts share a line. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "../harness.h"

struct account {
    int64_t balance, last_amount;
};

static ISOLATED struct account *accounts;
static struct ISOLATED { pthread_mutex_t mutex; } locks[2] = {{PTHREAD_MUTEX_INITIALIZER}, {PTHREAD_MUTEX_INITIALIZER}};

static uint64_t work(long id) {
    struct account *account = &accounts[id * (harness.padded ? 16 : 1)];
    uint64_t done = 0, order = (uint64_t)id + 1;
    for (; !harness.stop; done++) {
        order = mix(order, 6);
        int64_t amount = (int64_t)(order % 2001) - 1000;
        pthread_mutex_lock(&locks[id].mutex);
        account->balance += amount - amount / 100;
        account->last_amount = amount;
        pthread_mutex_unlock(&locks[id].mutex);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    accounts = aligned_alloc(256, 32 * sizeof *accounts);
    harness_require(accounts, "allocate");
    memset(accounts, 0, 32 * sizeof *accounts);
    harness_run(work, 0, 2);
    return 0;
}
