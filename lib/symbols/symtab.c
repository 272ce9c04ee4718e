#include "symbols/symtab.h"

#include <demangle.h>
#include <errno.h>

#include "base/lower_bound.h"
#include "elf/elf_file.h"

enum {
    NAME_LENGTH_MAX = 4096,
    FILE_LENGTH_MAX = 256,
    NESTING_MAX = 8,
    CUTS_TRIED_MAX = 64,
    DEMANGLED_LENGTH_MAX = 16384
};

/* Bounds the memory that a binary made of nothing but symbols can claim. */
enum {
    SYMBOLS_MAX = 4 << 20,
    NAME_BYTES_MAX = 256 << 20
};

struct candidate {
    struct symbol symbol;
    uint64_t limit;
    int rank;
};

struct symtab_builder {
    GArray *candidates;
    GStringChunk *names;
    size_t name_bytes;
    bool has_files;
};

struct symtab_builder *symtab_builder_new(void) {
    struct symtab_builder *builder = g_new0(struct symtab_builder, 1);
    builder->candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
    builder->names = g_string_chunk_new(1 << 18);
    return builder;
}

void symtab_builder_free(struct symtab_builder *builder) {
    if (!builder)
        return;
    g_array_unref(builder->candidates);
    g_string_chunk_free(builder->names);
    g_free(builder);
}

void symtab_builder_add(struct symtab_builder *builder, struct symbol symbol, int rank, uint64_t limit) {
    size_t length = strnlen(symbol.name, NAME_LENGTH_MAX);
    if (length == 0 || builder->candidates->len >= SYMBOLS_MAX || builder->name_bytes >= NAME_BYTES_MAX)
        return;
    builder->name_bytes += length;
    symbol.name = g_string_chunk_insert_len(builder->names, symbol.name, (gssize)length);
    symbol.file = symbol.file && strnlen(symbol.file, FILE_LENGTH_MAX) < FILE_LENGTH_MAX
                      ? g_string_chunk_insert_const(builder->names, symbol.file)
                      : NULL;
    builder->name_bytes += symbol.file ? strlen(symbol.file) : 0;
    builder->has_files |= symbol.file != NULL;
    g_array_append_vals(builder->candidates, &(struct candidate){symbol, limit, rank}, 1);
}

#define RETURN_IF_DIFFERENT(a, b) \
    if ((a) != (b))               \
    return (a) < (b) ? -1 : 1

/* Sorts by address. Among aliases the best-known name comes first: "malloc" before "__libc_malloc". */
static int compare_candidates(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    RETURN_IF_DIFFERENT(a->symbol.address, b->symbol.address);
    RETURN_IF_DIFFERENT(a->symbol.size == 0, b->symbol.size == 0);
    RETURN_IF_DIFFERENT(b->rank, a->rank);
    RETURN_IF_DIFFERENT(strspn(a->symbol.name, "_"), strspn(b->symbol.name, "_"));
    RETURN_IF_DIFFERENT(strlen(b->symbol.name), strlen(a->symbol.name));
    return strcmp(a->symbol.name, b->symbol.name);
}

/* Drops aliases, and labels inside a function of known size; gives a size to the symbols that have none. */
static void resolve_extents(GArray *candidates) {
    g_array_sort(candidates, compare_candidates);
    struct candidate *all = (void *)candidates->data;
    unsigned kept = 0;
    for (unsigned i = 0; i < candidates->len; i++) {
        const struct symbol *last = kept ? &all[kept - 1].symbol : NULL;
        uint64_t distance = last ? all[i].symbol.address - last->address : 0;
        if (!last || (distance > 0 && (all[i].symbol.size || distance >= last->size)))
            all[kept++] = all[i];
    }
    for (unsigned i = 0; i < kept; i++) {
        uint64_t end = i + 1 < kept ? MIN(all[i].limit, all[i + 1].symbol.address) : all[i].limit;
        if (all[i].symbol.size == 0 && end > all[i].symbol.address)
            all[i].symbol.size = end - all[i].symbol.address;
    }
    g_array_set_size(candidates, kept);
}

void symtab_builder_finish(struct symtab_builder *builder, const GArray *segments, json_object *facts,
                           struct bytes *out) {
    doc_encode(facts, out);
    bytes_put_number(out, segments ? segments->len : 0);
    for (unsigned i = 0; segments && i < segments->len; i++) {
        const struct elf_segment *segment = &g_array_index(segments, struct elf_segment, i);
        const uint64_t fields[] = {segment->offset, segment->address, segment->file_size, segment->memory_size,
                                   segment->executable};
        for (size_t j = 0; j < G_N_ELEMENTS(fields); j++)
            bytes_put_number(out, fields[j]);
    }

    resolve_extents(builder->candidates);
    const struct candidate *all = (void *)builder->candidates->data;
    bytes_put_number(out, builder->candidates->len);
    for (unsigned i = 0; i < builder->candidates->len; i++) {
        uint64_t last_end = i ? all[i - 1].symbol.address + all[i - 1].symbol.size : 0;
        bytes_put_signed(out, (int64_t)(all[i].symbol.address - last_end));
        bytes_put_number(out, all[i].symbol.size << 1 | all[i].symbol.kind);
    }
    for (unsigned i = 0; i < builder->candidates->len; i++)
        bytes_put(out, all[i].symbol.name, strlen(all[i].symbol.name) + 1);
    for (unsigned i = 0; builder->has_files && i < builder->candidates->len; i++)
        bytes_put(out, all[i].symbol.file ?: "", strlen(all[i].symbol.file ?: "") + 1);
}

static void load_segments(struct symtab *symtab, struct span *input) {
    for (uint64_t left = span_number(input); left && !input->failed; left--) {
        struct elf_segment segment;
        segment.offset = span_number(input);
        segment.address = span_number(input);
        segment.file_size = span_number(input);
        segment.memory_size = span_number(input);
        segment.executable = span_number(input);
        g_array_append_val(symtab->segments, segment);
    }
}

static void load_symbols(struct symtab *symtab, struct span *input) {
    uint64_t count = span_number(input), last_end = 0;
    input->failed |= count > span_left(input);
    g_array_set_size(symtab->symbols, input->failed ? 0 : (unsigned)count);
    struct symbol *all = (void *)symtab->symbols->data;
    for (unsigned i = 0; i < symtab->symbols->len; i++) {
        uint64_t address = last_end + (uint64_t)span_signed(input), size_and_kind = span_number(input);
        all[i] = (struct symbol){.address = address, .size = size_and_kind >> 1, .kind = size_and_kind & 1};
        last_end = address + all[i].size;
    }
    for (unsigned i = 0; i < symtab->symbols->len && !input->failed; i++) {
        all[i].name = (const char *)input->at;
        span_take(input, strnlen(all[i].name, span_left(input)) + 1);
    }
    for (unsigned i = 0; i < symtab->symbols->len && span_left(input); i++) {
        all[i].file = *input->at ? (const char *)input->at : NULL;
        span_take(input, strnlen((const char *)input->at, span_left(input)) + 1);
    }
}

int symtab_load(struct bytes *archived, struct symtab **ret_symtab) {
    g_autoptr(symtab) symtab = g_new0(struct symtab, 1);
    symtab->storage = *archived;
    *archived = (struct bytes){0};
    symtab->segments = g_array_new(FALSE, FALSE, sizeof(struct elf_segment));
    symtab->symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));
    struct span input = span_of(symtab->storage.data, symtab->storage.size);
    if (doc_decode(&input, &symtab->facts) < 0)
        return -EBADMSG;
    load_segments(symtab, &input);
    load_symbols(symtab, &input);
    if (input.failed)
        return -EBADMSG;
    *ret_symtab = g_steal_pointer(&symtab);
    return 0;
}

void symtab_free(struct symtab *symtab) {
    if (!symtab)
        return;
    json_object_put(symtab->facts);
    g_array_unref(symtab->segments);
    g_array_unref(symtab->symbols);
    bytes_clear(&symtab->storage);
    g_free(symtab);
}

const struct symbol *symtab_find(const struct symtab *symtab, uint64_t address, enum symbol_kind kind) {
    const struct symbol *all = (void *)symtab->symbols->data;
    unsigned low = COUNT_LEADING(at, symtab->symbols->len, all[at].address <= address);
    for (unsigned back = 1; back <= MIN(low, NESTING_MAX); back++)
        if (all[low - back].kind == kind && address - all[low - back].address < all[low - back].size)
            return &all[low - back];
    return NULL;
}

static void append_demangled(const char *chunk, size_t length, void *context) {
    GString *text = context;
    if (text->len < DEMANGLED_LENGTH_MAX)
        g_string_append_len(text, chunk, (gssize)length);
}

/* libiberty cannot parse the template arguments of clang 18 and later, nor names of over 1024 bytes. This cuts the name
 * before the last template arguments that leave a valid name: ideally those of the function itself. */
static bool demangle_without_arguments(const char *mangled, GString *text) {
    unsigned tries = 0;
    for (size_t end = MIN(strlen(mangled), DEMANGLE_RECURSION_LIMIT / 2 - 1); end-- > 0 && tries < CUTS_TRIED_MAX;) {
        if (mangled[end] != 'I')
            continue;
        tries++;
        g_autofree char *start = g_strdup_printf("%.*s%s", (int)end, mangled, mangled[2] == 'N' ? "E" : "");
        if (cplus_demangle_v3_callback(start, DMGL_ANSI, append_demangled, g_string_truncate(text, 0)))
            return g_string_append(text, "<...>");
    }
    return false;
}

static char *demangle(const char *name, int options) {
    if (!g_str_has_prefix(name, "_Z") && !g_str_has_prefix(name, "_R"))
        return g_strdup(name);
    size_t length = strcspn(name, "@"); /* what follows is a version or "@plt" */
    g_autofree char *mangled = g_strndup(name, length);
    GString *text = g_string_new(NULL);
    /* Rust first: its legacy names are also valid C++ names, but demangle less readably as such. */
    g_autofree char *original = g_strndup(mangled, strcspn(mangled, ".")); /* a clone is the same function */
    if (!rust_demangle_callback(mangled, DMGL_NO_OPTS, append_demangled, text) &&
        !cplus_demangle_v3_callback(original, options, append_demangled, g_string_truncate(text, 0)) &&
        !cplus_demangle_v3_callback(original, DMGL_ANSI, append_demangled, g_string_truncate(text, 0)) &&
        !demangle_without_arguments(original, text))
        g_string_assign(text, mangled);
    return g_string_free(g_string_append(text, name + length), FALSE);
}

char *symbol_demangle(const char *name) {
    return demangle(name, DMGL_ANSI);
}

char *symbol_demangle_fully(const char *name) {
    return demangle(name, DMGL_ANSI | DMGL_PARAMS | DMGL_RET_DROP);
}
