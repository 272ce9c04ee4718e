// Truth: built three times, as files of different names with -DPART=1, 2 and 3. Each function below takes 25 ms.
// So all samples fit in the kernel's ring at once, however late the daemon reads it.
#include <ctime>

#define SPIN()                                                                       \
    for (std::clock_t end = std::clock() + CLOCKS_PER_SEC / 40; std::clock() < end;) \
        for (int i = 0; i < 1000000; i++)                                            \
    asm volatile("")
#define REAL __attribute__((noinline))
#define INLINED __attribute__((always_inline))

void first();
void second();

#if PART < 3
REAL static void helper() {
    SPIN();
}
#endif

#if PART == 1
void first() {
    helper();
}
#elif PART == 2
void second() {
    helper();
}
#else
struct Table {
    REAL void find(int) {
        SPIN();
    }
#ifndef FEWER
    REAL void find(const char *) const {
        SPIN();
    }
#endif
    REAL void clear(int) {
        SPIN();
    }
};

int main(int count, char **arguments) {
    Table table;
    table.find(count);
#ifndef FEWER
    table.find(arguments[0]);
#endif
    table.clear(count);
    first();
    second();
    [&]() INLINED { SPIN(); }();
    [&]() INLINED { SPIN(); }();
    return !arguments;
}
#endif
