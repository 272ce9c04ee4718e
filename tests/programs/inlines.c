/* A unit whose inlined calls are in several pieces each. UNIT names its one visible function. */
static volatile int sink;

static inline __attribute__((always_inline)) int inner(int value) {
    if (__builtin_expect(sink == value, 0))
        return sink * sink + 7;
    return value * 3;
}

static inline __attribute__((always_inline)) int middle(int count) {
    int sum = 0;
    for (int i = 0; i < count; i++)
        sum += inner(i) ^ sink;
    return sum;
}

__attribute__((noinline)) static int helper(int count) {
    return middle(count) + inner(count);
}

#ifdef HAS_CELLS
struct cell {
    int head, tail;
} cells[2] = {{1}};
#endif

#ifndef UNIT
#define UNIT unit
#endif

int UNIT(int count) {
    return sink ? helper(count) + 1 : middle(count + 1) + helper(sink);
}
