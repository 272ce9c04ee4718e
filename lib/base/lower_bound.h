/* Binary search for the place where a condition stops holding, which bsearch cannot find. */
#pragma once

/* How many indexes `at` below `count` satisfy the expression `holds`. All that do must precede all that do not. */
#define COUNT_LEADING(at, count, holds)                                                       \
    ({                                                                                        \
        unsigned low_ = 0, high_ = (count);                                                   \
        while (low_ < high_) {                                                                \
            unsigned at = low_ + (high_ - low_) / 2; /* NOLINT(bugprone-macro-parentheses) */ \
            if (holds)                                                                        \
                low_ = (at) + 1;                                                              \
            else                                                                              \
                high_ = (at);                                                                 \
        }                                                                                     \
        low_;                                                                                 \
    })
