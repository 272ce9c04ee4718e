/* Truth: for -m32 -nostdlib. Nearly all its time is in "inner", which is inlined in hot, under outer and begin. */
static inline __attribute__((always_inline)) void inner(void) {
    for (volatile int i = 0; i < 300000000; i++) { /* line: loop */
    }
}

__attribute__((noinline)) static void hot(void) {
    inner();
}

__attribute__((noinline)) static void outer(void) {
    hot();
    __asm__ volatile("");
}

__attribute__((used)) static void begin(void) {
    outer();
    __asm__ volatile("");
}

__asm__(".text\n.globl _start\n_start: xor %ebp,%ebp; call begin; mov $1,%eax; xor %ebx,%ebx; int $0x80");
