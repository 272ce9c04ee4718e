/* Binary search for the place where a condition stops holding, which bsearch cannot find. */
#pragma once

/* How many of the positions from 0 to `count` satisfy `holds`, an expression in `at` that holds for a leading part. */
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
