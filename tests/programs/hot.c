/* "hot SECONDS": main calls outer, which calls a local function that -DHOT names. Exported ones lie on either side. */
#include "spin.h"

#ifndef HOT
#define HOT hot_spot
#endif

OPAQUE int neighbour_before(int value) {
    return value + 1;
}

OPAQUE static void HOT(double seconds) {
    SPIN(seconds); /* line: hot */
}

OPAQUE int neighbour_after(int value) {
    return value + 2;
}

OPAQUE static void outer(double seconds) {
    HOT(seconds);
    KEEP_FRAME();
}

int main(int argc, char **argv) {
    require(argc == 2, "arguments");
    outer(strtod(argv[1], NULL));
    KEEP_FRAME();
    return 0;
}
