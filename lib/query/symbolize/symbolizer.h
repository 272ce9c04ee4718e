/* Turns frames and addresses into names and source lines. One thread at a time may use it. */
#pragma once

#include "query/answer/answer.h"
#include "query/symbolize/module_symbols.h"

/* A place in the code, at one level of inlining. Its strings are interned, so that equal names are equal pointers. */
struct site {
    const char *function;  /* "MODULE+0xOFFSET" unless `named` */
    const char *full_name; /* of a named function of a binary, with its parameters and file; else NULL */
    const char *module;    /* the last part of its path */
    const char *file;      /* NULL if unknown */
    uint32_t line;
    bool named;
    bool is_library;          /* installed on the system, or from a compiler's or a package's source */
    const struct site *outer; /* the call that it is inlined at; NULL for a real function */

    struct image *image;
    uint64_t address;          /* in the image */
    uint64_t start, size;      /* of the real function; 0 if it is unnamed */
    int64_t from_ns, until_ns; /* the time for which it holds, on the recording clock */
};

/* How much DWARF is read, which takes most of a query's time. */
enum naming {
    NAME_SYMBOLS,
    NAME_OWN_INLINES, /* inlined functions, except in the system's own binaries */
    NAME_OWN_LINES,   /* and their source lines */
    NAME_LINES,
};

struct namer;

/* Takes --debug-dir from the request. The answer gets notes on why names are missing. Both it and the store must
 * outlive the namer. */
int namer_new(json_object *request, enum naming naming, const struct store *store, struct answer *answer,
              struct namer **ret_namer, GError **error);
void namer_free(struct namer *namer);
DEFINE_AUTOPTR(namer, namer_free);

/* Starts reading the kernel's symbols, which are many, while other frames are being named. */
void namer_expect_kernel(struct namer *namer, const struct module *kernel);

/* The innermost site of a frame at a time on the recording clock. It lives as long as the namer. A frame without a
 * module is one whose stack was lost. */
const struct site *namer_site(struct namer *namer, struct frame frame, int64_t time_ns);

/* The innermost site at another address in the function of `known`. */
const struct site *namer_site_in(struct namer *namer, const struct site *known, uint64_t address);

/* Sets file and line. */
void row_set_line(json_object *row, const struct site *site);

/* Adds a note on why a site has no source line, if something can be done about that. */
void namer_explain_line(struct namer *namer, const struct site *site);

/* The variable that holds an address in a region; or NULL. *ret_field is its element or member there, as source
 * spells it, or NULL without DWARF. */
const char *namer_variable(struct namer *namer, const struct region *region, uint64_t address, char **ret_field);

static inline bool site_is_in_kernel(const struct site *site) {
    return g_str_equal(site->module, "[kernel]") || g_str_equal(site->module, "[bpf]");
}

/* The real function that a site lies in. */
static inline const struct site *site_outermost(const struct site *site) {
    while (site->outer)
        site = site->outer;
    return site;
}
