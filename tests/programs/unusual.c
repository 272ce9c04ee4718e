/* Truth: spends 0.2 s in "leaf" or in a kernel without unwind rows, reached in the way that its argument names. */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "spin.h"

#define NOT_INLINED __attribute__((noinline))
#define KERNEL(name, code) __asm__(".text\n.type " #name ",@function\n" #name ":\n" code "\n.size " #name ",.-" #name)

#ifdef __x86_64__
KERNEL(frameless, "1: dec %rdi; jnz 1b; ret");
/* As in BLAS: the frame pointer is a counter, and another register has the old stack pointer. */
KERNEL(realigned,
       "sub $24,%rsp; mov %rbx,(%rsp); mov %rbp,8(%rsp); mov %rsp,%rbx; sub $500,%rsp; and $-256,%rsp;"
       "mov %rdi,%rbp; 1: dec %rbp; jnz 1b; mov %rbx,%rsp; mov (%rsp),%rbx; mov 8(%rsp),%rbp; add $24,%rsp; ret");
/* As in codecs: the old stack pointer is on the stack, and a helper does the work. */
KERNEL(spilled, "push %rbp; push %r12; mov %rsp,%rax; and $-64,%rsp; sub $128,%rsp; mov %rax,64(%rsp);"
                "xor %ebp,%ebp; call frameless; mov 64(%rsp),%rsp; pop %r12; pop %rbp; ret");
/* Nothing in its code shows how it returns. */
KERNEL(obscure, "pop %rsi; 1: dec %rdi; jnz 1b; jmp *%rsi");
/* Its row is wrong, and leads to a return address of 0. */
KERNEL(misleading, ".cfi_startproc; push $0; 1: dec %rdi; jnz 1b; pop %rax; ret; .cfi_endproc");
/* Its row is wrong, and leads to a return address that looks right. */
KERNEL(undescribed, ".cfi_startproc; sub $8,%rsp; lea .Lreturn(%rip),%rax; mov %rax,(%rsp); 1: dec %rdi; jnz 1b;"
                    "add $8,%rsp; ret; .cfi_endproc");
KERNEL(decoy, ".cfi_startproc; call frameless; .Lreturn: ret; .cfi_endproc");
void undescribed(long count), misleading(long count), frameless(long count), realigned(long count), spilled(long count),
    obscure(long count);
#endif

NOT_INLINED static void caller(void (*kernel)(long)) {
    FOR_CPU_SECONDS(0.2) kernel(1000000);
}

static inline __attribute__((always_inline)) void spin_inline(void) {
    SPIN(0.2);
}

NOT_INLINED static void leaf(void) {
    spin_inline();
}

static void handler(int number) {
    (void)number;
    leaf();
    KEEP_FRAME();
}

static void *thread(void *unused) {
    leaf();
    return unused;
}

#ifdef __GLIBC__
static void fiber(void) {
    leaf();
    KEEP_FRAME();
}

static void run_fiber(void) {
    static char stack[1 << 16];
    static ucontext_t inner, outer;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    inner.uc_link = &outer;
    makecontext(&inner, fiber, 0);
    swapcontext(&outer, &inner);
}
#endif

/* As helpers for huge pages do. */
static void move_code(FILE *backing) {
    extern char etext[];
    uintptr_t page = (uintptr_t)getpagesize(), start = (uintptr_t)leaf & -page,
              size = ((uintptr_t)etext - start + page - 1) & -page;
    char *code = etext - ((uintptr_t)etext - start);
    require(!backing || ftruncate(fileno(backing), (off_t)size) == 0, "ftruncate");
    void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | (backing ? 0 : MAP_ANONYMOUS),
                      backing ? fileno(backing) : -1, 0);
    require(copy != MAP_FAILED, "mmap");
    memcpy(copy, code, size);
    require(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, code) == code &&
                mprotect(code, size, PROT_READ | PROT_EXEC) == 0,
            "moving");
}

NOT_INLINED static void outer(const char *way) {
    pthread_t other;
    if (strcmp(way, "signal") == 0) {
        signal(SIGUSR1, handler);
        raise(SIGUSR1);
    } else if (strcmp(way, "thread") == 0) {
        require(pthread_create(&other, NULL, thread, NULL) == 0 && pthread_join(other, NULL) == 0, "thread");
    } else if (strcmp(way, "moved") == 0 || strcmp(way, "moved-to-file") == 0) {
        move_code(strchr(way, '-') ? fopen("backing", "w+") : NULL);
        leaf();
#ifdef __GLIBC__
    } else if (strcmp(way, "fiber") == 0) {
        run_fiber();
#endif
#ifdef __x86_64__
    } else {
        caller(*way == 'w'   ? misleading
               : *way == 'u' ? undescribed
               : *way == 'f' ? frameless
               : *way == 'r' ? realigned
               : *way == 's' ? spilled
                             : obscure);
#endif
    }
    KEEP_FRAME();
}

int main(int count, char **arguments) {
    for (int i = 1; i < count; i++)
        outer(arguments[i]);
    return 0;
}
