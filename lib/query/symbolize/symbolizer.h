/* Turns frames and addresses into names and source lines. One thread at a time may use it. */
#pragma once

#include "query/request/request.h"
#include "query/symbolize/module_symbols.h"

/* A place in the code, at one level of inlining. Its strings are interned, so that equal names are equal pointers. */
struct source_location {
    const char *function;  /* "MODULE+0xOFFSET" unless `named` */
    const char *full_name; /* of a named function of a binary, with its parameters and file; else NULL */
    const char *module;    /* the last part of its path */
    const char *file;      /* NULL if unknown */
    uint32_t line;
    bool named;
    bool is_library;                     /* installed on the system, or from a compiler's or a package's source */
    const struct source_location *outer; /* the call site that this is inlined into; NULL if it is not inlined */

    struct module_symbols *symbols;
    uint64_t address;          /* in the module */
    uint64_t start, size;      /* of the outermost function; 0 if that has no name */
    int64_t from_ns, until_ns; /* when this location is valid, on the recording clock */
    const struct jit_place
        *place;          /* of a Java or Python frame; else NULL. An inlined Java method is a frame of its own */
    bool is_interpreter; /* it is in the binary of Python's interpreter */
};

/* How much DWARF is read, which takes most of a query's time. */
enum symbolize_level {
    SYMBOLIZE_SYMBOLS,
    SYMBOLIZE_OWN_INLINES, /* inlined functions, except in the system's own binaries */
    SYMBOLIZE_OWN_LINES,   /* and their source lines */
    SYMBOLIZE_LINES,
};

struct symbolizer;

/* Takes --debug-dir from the request. The answer gets notes on why names are missing. Both it and the store must
 * outlive the symbolizer. */
int symbolizer_new(const struct request *request, enum symbolize_level level, const struct store *store,
                   struct answer *answer, struct symbolizer **ret_symbolizer, GError **error);
void symbolizer_free(struct symbolizer *symbolizer);
DEFINE_AUTOPTR(symbolizer, symbolizer_free);

/* Starts loading the kernel's large symbol table on a thread, while other frames are symbolized. */
void symbolizer_expect_kernel(struct symbolizer *symbolizer, const struct module *kernel);

/* The innermost location of a frame at a time on the recording clock. It lives as long as the symbolizer. A frame
 * without a module is one whose stack was lost. */
const struct source_location *symbolizer_location(struct symbolizer *symbolizer, struct frame frame, int64_t time_ns);

/* The innermost location at another address in the function of `known`. */
const struct source_location *symbolizer_location_in(struct symbolizer *symbolizer, const struct source_location *known,
                                                     uint64_t address);

/* Removes the frames of Python's interpreter from the inner end of a stack, so that the Python function has their time.
 */
void symbolizer_drop_interpreter(const struct symbolizer *symbolizer, GPtrArray *locations);

/* A copy of a name that lives as long as the symbolizer, and is equal to its own as a pointer. */
const char *symbolizer_intern(struct symbolizer *symbolizer, const char *text);

/* The location for names that a rollup has stored, with no more detail than the symbolizer's level. `time_ns` is the
 * Unix time at which it ran. It has no address, and its module has no symbols. */
const struct source_location *symbolizer_stored_location(struct symbolizer *symbolizer, struct source_location stored,
                                                         int64_t time_ns);

/* Sets file and line. */
void row_set_line(json_object *row, const struct source_location *location);

/* Adds a note on why a location has no source line, if something can be done about that. */
void symbolizer_explain_line(struct symbolizer *symbolizer, const struct source_location *location);

struct global_variable symbolizer_global(struct symbolizer *symbolizer, const struct region *region, uint64_t address);

/* The variable that holds an address in a region; or NULL. *ret_field is the element or member at that address,
 * in source syntax, or NULL without DWARF. */
const char *symbolizer_variable(struct symbolizer *symbolizer, const struct region *region, uint64_t address,
                                char **ret_field);

static inline bool source_location_is_in_kernel(const struct source_location *location) {
    return g_str_equal(location->module, "[kernel]") || g_str_equal(location->module, "[bpf]");
}

/* The frame of an instruction near a sampled one. A runtime's place stands for all of them. */
static inline struct frame frame_moved_by(struct frame frame, int64_t bytes) {
    return (struct frame){frame.module,
                          frame.offset + (frame.module && frame.module->kind == MODULE_RUNTIME ? 0 : (uint64_t)bytes)};
}

/* The function that a location was inlined into, or the location itself. */
static inline const struct source_location *source_location_outermost(const struct source_location *location) {
    while (location->outer)
        location = location->outer;
    return location;
}
