/* g_autoptr for plain structs. GLib's macro wants a type name of one word, and structs here have no typedefs. */
#pragma once

#include <glib.h>

/* Makes `g_autoptr(tag)` declare a `struct tag *` that `destroy` frees at the end of its scope. */
#define DEFINE_AUTOPTR(tag, destroy)                                     \
    static inline void glib_autoptr_cleanup_##tag(struct tag **object) { \
        destroy(*object);                                                \
    }                                                                    \
    typedef struct tag *tag##_autoptr
