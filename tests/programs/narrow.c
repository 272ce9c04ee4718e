/* Truth: for -m32 -nostdlib. Most of its time is in "inner", which is inlined in hot, under outer and begin.
 * The rest is in the kernel, which ask_kernel enters through the vDSO. */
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

__attribute__((noinline)) static void ask_kernel(unsigned long entry) {
    static char buffer[4096];
    for (int i = 0; i < 10000; i++) {
        long number = 355; /* getrandom */
        __asm__ volatile("call *%1" : "+a"(number) : "S"(entry), "b"(buffer), "c"(sizeof buffer), "d"(0) : "memory");
    }
}

/* The stack has the count of arguments, the arguments, the environment, and then pairs, of which 32 is AT_SYSINFO. */
__attribute__((used)) static void begin(const unsigned long *stack) {
    for (stack += stack[0] + 2; *stack++;) {
    }
    for (; *stack; stack += 2)
        if (*stack == 32)
            ask_kernel(stack[1]);
    outer();
    __asm__ volatile("");
}

__asm__(
    ".text\n.globl _start\n_start: xor %ebp,%ebp; push %esp; call begin; mov $1,%eax; xor %ebx,%ebx; int $0x80; hlt");
