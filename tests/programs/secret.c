/* Makes up a secret, prints it in hex, and keeps it on sampled stacks and in registers. "secret on-stack" also runs
 * code that lies beside it on a thread's stack, from that thread and from another, which takes -z execstack. */
#include <inttypes.h>
#include <pthread.h>
#include <sys/random.h>

#include "spin.h"

static uint64_t secret;

OPAQUE static void *run_code(void *code) {
    FOR_CPU_SECONDS(0.3) {
        ((void (*)(long))code)(100000);
    }
    return NULL;
}

OPAQUE static void *hold_secret(void *runs_stack) {
    volatile uint64_t copies[512];
    for (size_t i = 0; i < sizeof copies / sizeof *copies; i++)
        copies[i] = secret;
    /* 1: dec %rdi; jnz 1b; ret */
    volatile uint8_t code[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
    FOR_CPU_SECONDS(0.3) {
        uint64_t first = secret, second = secret;
        for (int i = 0; i < 100000; i++)
            __asm__ volatile("" : "+r"(first), "+r"(second));
        if (runs_stack)
            ((void (*)(long, uint64_t))(uintptr_t)code)(100000, secret);
    }
    pthread_t guest;
    if (runs_stack && pthread_create(&guest, NULL, run_code, (void *)code) == 0)
        pthread_join(guest, NULL);
    return NULL;
}

int main(int argc, char **argv) {
    require(getrandom(&secret, sizeof secret, 0) == sizeof secret, "getrandom");
    secret |= UINT64_C(1) << 62;
    printf("%" PRIx64 "\n", secret);
    pthread_t thread;
    pthread_create(&thread, NULL, hold_secret, argc > 1 ? argv[1] : NULL);
    hold_secret(NULL);
    return pthread_join(thread, NULL);
}
