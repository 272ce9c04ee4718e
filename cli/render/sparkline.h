/* A sequence of values as a line of block characters. */
#pragma once

#include <stddef.h>

/* Draws values from `low` to `high` in at most `width` characters. Values outside that range get the lowest or highest
 * block, and NaN a dot. Where a character stands for several values, it shows their median. */
char *sparkline_draw(const double *values, size_t count, double low, double high, size_t width);
