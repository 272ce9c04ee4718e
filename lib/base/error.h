/* The one error convention: return 0 or a negative errno, and describe the failure in a GError. */
#pragma once

#include <errno.h>
#include <glib.h>

/* The code for invalid user input. No system call that we make returns it. */
#define ERROR_USAGE EDOM

/* Fills *error, if `error` is not NULL. `cause`, if not 0, is an errno whose text is appended. */
void error_format(GError **error, int code, int cause, const char *format, ...) G_GNUC_PRINTF(4, 5);

/* Describes a failure and yields -code. */
#define error_set(error, code, ...) (error_format(error, code, 0, __VA_ARGS__), -(code))

/* Describes the failure of a system call, appends the text of errno and yields -errno. */
#define error_errno(error, ...)                               \
    ({                                                        \
        int result_ = -errno;                                 \
        result_ = result_ < 0 ? result_ : -EIO;               \
        error_format(error, -result_, -result_, __VA_ARGS__); \
        result_;                                              \
    })

/* Puts context in front of an error from a callee and yields its result `r`. */
#define error_prefix(error, r, ...) (g_prefix_error(error, __VA_ARGS__), (r))
