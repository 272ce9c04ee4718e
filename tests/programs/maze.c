/* Gives the functions "left", "right" and "centre" to simulated stacks that all differ. It is not run. */
#include <stdlib.h>
#include <time.h>

static volatile long sink;

static __attribute__((noinline)) void centre(void) {
    for (int i = 0; i < 20000; i++)
        sink = sink + 1;
}

static void left(int depth);
static void right(int depth);
static void (*const turns[])(int) = {left, right};

#define TURN(name, mark)                                    \
    static __attribute__((noinline)) void name(int depth) { \
        if (depth)                                          \
            turns[random() % 2](depth - 1);                 \
        else                                                \
            centre();                                       \
        sink = (mark);                                      \
    }

TURN(left, 1)
TURN(right, 2)

int main(void) {
    while (clock() < 2 * CLOCKS_PER_SEC)
        left(60);
    return 0;
}
