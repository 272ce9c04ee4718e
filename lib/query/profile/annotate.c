#include "query/profile/annotate.h"

#include "base/order.h"
#include "base/u128_map.h"
#include "query/plan/plan_open.h"
#include "query/profile/function_lookup.h"
#include "query/profile/hot_regions.h"
#include "query/symbolize/source_cache.h"
#include "x86/disassemble.h"

enum {
    LISTED_SIZE_MAX = 1 << 20,
    INSTRUCTION_SIZE_MAX = 15
};

struct hit {
    uint64_t address;
    int64_t samples, self_ns, callees_ns;
    const struct source_location *location; /* for a runtime's code, the innermost at that address */
};

/* A range of machine code that is the function, or has it inlined. */
struct listing {
    const struct source_location *location; /* any location in that range */
    GArray *hits;
    struct u128_map hit_numbers;
    int64_t samples;
};

struct annotation {
    const char *function;
    struct symbolizer *symbolizer;
    struct source_cache *sources;
    struct answer *answer;
    GPtrArray *listings;
    int64_t samples, self_ns;
};

static void listing_free(void *pointer) {
    struct listing *listing = pointer;
    g_array_unref(listing->hits);
    u128_map_clear(&listing->hit_numbers);
    g_free(listing);
}

static bool is_in_function(const struct source_location *location, const char *function) {
    while (location && !function_name_matches(location->function, function))
        location = location->outer;
    return location;
}

static int64_t code_time_of(const struct source_location *location) {
    return location->place ? location->place->site.read_ns : location->until_ns - 1;
}

static bool is_inlined(const struct source_location *location) {
    return location->outer || (location->place && location->place->is_inlined);
}

static struct listing *listing_of(struct annotation *annotation, const struct source_location *location) {
    for (unsigned i = 0; i < annotation->listings->len; i++) {
        struct listing *listing = annotation->listings->pdata[i];
        if (listing->location->symbols == location->symbols && listing->location->start == location->start &&
            listing->location->size == location->size &&
            (!location->place || code_time_of(listing->location) == code_time_of(location)))
            return listing;
    }
    struct listing listing = {location, g_array_new(FALSE, FALSE, sizeof(struct hit))};
    g_ptr_array_add(annotation->listings, g_memdup2(&listing, sizeof listing));
    return annotation->listings->pdata[annotation->listings->len - 1];
}

static int64_t machine_of(const struct source_location *location) {
    return json_object_get_int64(module_symbols_fact(location->symbols, "machine"));
}

/* Only the innermost frame of the function counts, so that recursion counts once. */
static void add_stack(void *context, const struct stack_totals *totals) {
    struct annotation *annotation = context;
    annotation->samples += totals->samples;
    bool is_leaf = true;
    unsigned level = 0;
    for (; level < totals->depth && !function_name_matches(totals->locations[level]->function, annotation->function);
         level++)
        is_leaf &= is_inlined(totals->locations[level]);
    if (level == totals->depth)
        return;
    unsigned innermost = level;
    while (innermost && is_inlined(totals->locations[innermost - 1]))
        innermost--;
    while (totals->locations[level]->place && is_inlined(totals->locations[level]) && level + 1 < totals->depth)
        level++;
    const struct source_location *location = totals->locations[level];
    struct listing *listing = listing_of(annotation, location);
    /* A caller's address is the last byte of its call. Code that is interpreted has only lines. */
    uint64_t address = machine_of(location) == EM_AARCH64 ? location->address & ~UINT64_C(3) : location->address;
    if (location->place)
        address = location->size ? address - !is_leaf : totals->locations[innermost]->line;
    uint32_t *number = u128_map_at(&listing->hit_numbers, address, 0);
    if (!*number)
        *number =
            g_array_append_vals(listing->hits, &(struct hit){address, .location = totals->locations[innermost]}, 1)
                ->len;
    struct hit *hit = &g_array_index(listing->hits, struct hit, *number - 1);
    *(is_leaf ? &hit->self_ns : &hit->callees_ns) += totals->weight_ns;
    hit->samples += is_leaf ? totals->samples : 0;
    listing->samples += is_leaf ? totals->samples : 0;
    annotation->self_ns += is_leaf ? totals->weight_ns : 0;
}

static void add_row(struct annotation *annotation, const struct source_location *function,
                    const struct source_location *location, const char *instruction, struct hit hit) {
    json_object *row = doc_append_map(annotation->answer->rows);
    int64_t built_ns = json_object_get_int64(module_symbols_fact(location->symbols, "modified_ns"));
    doc_set_string(row, "module", location->module);
    doc_set_string(row, "function", function->function);
    row_set_address(row, "start", function->start);
    row_set_address(row, "address", hit.address);
    if (function->place && !function->size)
        DOC_SHARE(row, NULL, "start", "address");
    doc_set_string(row, "instruction", instruction);
    doc_set_string(row, "inlined_function", is_inlined(location) ? location->function : NULL);
    row_set_line(row, location);
    doc_set_string(row, "source",
                   location->file ? source_cache_line(annotation->sources, location->file, location->line, built_ns)
                                  : NULL);
    doc_set_int(row, "samples", hit.samples);
    doc_set_int(row, "self_ns", hit.self_ns);
    doc_set_int(row, "callees_ns", hit.callees_ns);
    row_set_share(row, "share", (double)hit.self_ns, (double)annotation->self_ns);
}

/* An instruction may span two archived chunks of JIT code. */
static bool decode_at(const struct source_location *location, uint64_t address,
                      struct instruction_text *ret_instruction) {
    uint8_t bytes[INSTRUCTION_SIZE_MAX];
    size_t size = 0;
    for (struct span code;
         size < sizeof bytes &&
         (code = module_symbols_code(location->symbols, address + size, code_time_of(location)), span_left(&code));) {
        size_t length = MIN(span_left(&code), sizeof bytes - size);
        span_read(&code, bytes + size, length);
        size += length;
    }
    return disassemble(span_of(bytes, size), address, ret_instruction);
}

static char *describe_instruction(const struct source_location *location, const struct instruction_text *instruction) {
    bool leaves = instruction->target && instruction->target - location->start >= location->size;
    const struct symbol *target =
        leaves ? module_symbols_symbol(location->symbols, instruction->target, SYMBOL_FUNCTION) : NULL;
    g_autofree char *name = target ? symbol_demangle(target->name) : NULL;
    return name ? g_strdup_printf("%s <%s>", instruction->text, name) : g_strdup(instruction->text);
}

/* A sampled address starts an instruction, whatever the bytes before it seem to be: code may hold data. */
static bool overlaps_sample(const struct hit *hit, const struct hit *end, uint64_t address, size_t size) {
    for (; hit < end && hit->address < address + size; hit++)
        if (hit->samples && hit->address > address)
            return true;
    return false;
}

static int compare_hits(const void *left, const void *right) {
    const struct hit *a = left, *b = right;
    return ORDER_OF(a->address, b->address);
}

/* A JVM's code has the lines of the samples near it, as far as the compiler gave the same. `next` is the first hit
 * after the instruction. */
static const struct source_location *place_at(const struct listing *listing, const struct hit *next, uint64_t address,
                                              const struct source_location *otherwise) {
    const struct hit *all = (const void *)listing->hits->data;
    for (const struct hit *hit = next - (next > all); hit <= next && hit < all + listing->hits->len; hit++)
        if (hit->location->place && address - listing->location->start >= hit->location->place->site.from &&
            address - listing->location->start <= hit->location->place->site.to)
            return hit->location;
    return otherwise;
}

static void list_lines(struct annotation *annotation, const struct listing *listing) {
    g_array_sort(listing->hits, compare_hits);
    for (const struct hit *hit = (const void *)listing->hits->data, *end = hit + listing->hits->len; hit < end; hit++)
        add_row(annotation, listing->location, hit->location, NULL, *hit);
}

/* Returns whether any of it could be decoded. */
static bool list_code(struct annotation *annotation, const struct listing *listing) {
    const struct source_location *function = source_location_outermost(listing->location);
    const struct source_location without_line = {function->function, .module = function->module,
                                                 .symbols = function->symbols};
    bool any = false, decodable = machine_of(function) == EM_X86_64 && function->size <= LISTED_SIZE_MAX;
    g_array_sort(listing->hits, compare_hits);
    const struct hit *hit = (const void *)listing->hits->data, *end = hit + listing->hits->len;
    for (uint64_t address = function->start; hit < end || address - function->start < function->size;) {
        struct instruction_text instruction = {.size = 1};
        bool decoded = decodable && address - function->start < function->size &&
                       decode_at(function, address, &instruction) &&
                       !overlaps_sample(hit, end, address, instruction.size);
        if (!decoded && hit == end)
            break;
        if (!decoded && hit->address > address) {
            address = hit->address;
            continue;
        }
        struct hit sum = {address};
        for (instruction.size = decoded ? instruction.size : 1; hit < end && hit->address < address + instruction.size;
             hit++)
            sum = (struct hit){address, sum.samples + hit->samples, sum.self_ns + hit->self_ns,
                               sum.callees_ns + hit->callees_ns, hit->location};
        const struct source_location *location =
            function->place ? sum.location ?: place_at(listing, hit, address, &without_line)
                            : symbolizer_location_in(annotation->symbolizer, function, address);
        g_autofree char *text = decoded ? describe_instruction(function, &instruction) : NULL;
        if (sum.self_ns || sum.callees_ns || function->place || is_in_function(location, annotation->function))
            add_row(annotation, function, location, text, sum);
        any |= decoded;
        address += instruction.size;
    }
    return any;
}

static int compare_listings(const void *left, const void *right) {
    const struct listing *a = *(void *const *)left, *b = *(void *const *)right;
    return ORDER_OF(b->samples, a->samples) ?: ORDER_OF(a->location->start, b->location->start);
}

static const char *why_no_code(const struct source_location *location) {
    if (source_location_is_in_kernel(location))
        return "the kernel's code is not kept";
    if (machine_of(location) && machine_of(location) != EM_X86_64)
        return "only x86-64 code is decoded";
    if (location->symbols && location->symbols->is_code_denied)
        return "its code is only for those who could read its file or its process";
    if (json_object_get_boolean(module_symbols_fact(location->symbols, "code_withheld")))
        return "the store is shared, and the binary is not readable by all; --debug-dir can supply it";
    if (!location->named)
        return "where the function starts and ends is not known";
    return "its code is not in the store; --debug-dir can supply a binary";
}

int query_annotate(const struct request *request, struct answer *answer, GError **error) {
    g_autoptr(query_plan) plan = NULL;
    g_autoptr(symbolizer) symbolizer = NULL;
    g_autoptr(source_cache) sources = source_cache_new(answer, source_policy_of(request));
    g_autoptr(GPtrArray) listings = g_ptr_array_new_with_free_func(listing_free);
    struct annotation annotation = {.sources = sources, .answer = answer, .listings = listings};
    int r = plan_open(request, RING_BIT(RING_SAMPLES), answer, &plan, error);
    r = r ?: symbolizer_new(request, SYMBOLIZE_LINES, plan->store, answer, &symbolizer, error);
    r = r ?: function_name_resolve(plan, symbolizer, request->annotate.function, &annotation.function, error);
    if (r != 0)
        return r;
    stack_aggregate(plan, annotation.symbolizer = symbolizer, add_stack, &annotation);
    plan_finish(plan);
    g_ptr_array_sort(listings, compare_listings);
    for (unsigned i = 0; i < listings->len; i++) {
        const struct listing *listing = listings->pdata[i];
        symbolizer_explain_line(symbolizer, listing->location);
        if (listing->location->place && !listing->location->size)
            list_lines(&annotation, listing);
        else if (!list_code(&annotation, listing))
            answer_note(answer, "%s in %s has no instructions to show: %s", annotation.function,
                        listing->location->module, why_no_code(listing->location));
    }
    hot_regions_number(answer->rows, request->annotate.is_full);
    doc_set_int(answer->quality, "samples", annotation.samples);
    doc_set_string(answer->doc, "function", annotation.function);
    ANSWER_COLUMNS(answer, {"module"}, {"function"}, {"start"}, {"address"}, {"instruction"}, {"inlined_function"},
                   {"file"}, {"line"}, {"source"}, {"samples"}, {"self_ns"}, {"callees_ns"}, {"share"}, {"region"});
    return 0;
}
