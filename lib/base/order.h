/* Three-way comparison, for sorting. */
#pragma once

/* -1, 0 or 1. */
#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))
