#include "dwarf/dwarf_lines.h"

#include <dwarf.h>

#include "base/lower_bound.h"
#include "base/order.h"
#include "dwarf/dwarf_member.h"
#include "dwarf/split_dwarf.h"
#include "dwarf/split_unit.h"
#include "elf/debug_image.h"
#include "elf/go_table.h"
#include "symbols/symtab.h"

/* Limits on walks of the DIE tree, which is untrusted. */
enum {
    DEPTH_MAX = 256,
    REFERENCES_MAX = 8
};

struct die_range {
    uint64_t start, end;
    Dwarf_Die die;
    GArray *functions; /* for a unit that has been read: its functions' ranges */
};

struct dwarf_lines {
    struct debug_sections own, alt;
    struct split_dwarf *split; /* or NULL */
    bool has_skeletons;
    struct go_table go;        /* used if there is no DWARF; else it has no functions */
    GArray *units;             /* struct die_range */
    GHashTable *functions;     /* the GArray of each unit that has been read, by its DIE's address */
    GHashTable *blocks;        /* the GArray of the blocks and inlined calls in a DIE, by its address */
    GHashTable *scopes;        /* the enclosing DIE of each function, class and namespace, by DIE address */
    GHashTable *names;         /* of inlined functions, by their origin's address */
    GHashTable *first_by_name; /* by name: the declaration of the first inlined function that had it */
    GHashTable *variables;     /* by address; built on first use */
    GHashTable *paths;         /* resolved paths, by the address of libdw's string */
};

static void add_ranges(const struct dwarf_lines *info, GArray *ranges, Dwarf_Die *die) {
    Dwarf_Addr base = 0, start = 0, end = 0, unit_base = 0;
    /* A split unit's range lists are relative to the skeleton's low_pc until they set a base. */
    if (dwarf_hasattr(die, DW_AT_ranges) && split_dwarf_skeleton(info->split, die))
        dwarf_lowpc(split_dwarf_skeleton(info->split, die), &unit_base);
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        struct die_range range = {start + (base ? 0 : unit_base), end + (base ? 0 : unit_base), *die};
        /* The linker gives the address 0 to code that it has discarded. */
        if (range.start > 1 && range.start < range.end)
            g_array_append_val(ranges, range);
    }
}

static int compare_ranges(const void *left, const void *right) {
    const struct die_range *a = left, *b = right;
    return ORDER_OF(a->start, b->start);
}

static struct die_range *find_range(GArray *ranges, uint64_t address) {
    struct die_range *all = (void *)ranges->data;
    unsigned low = COUNT_LEADING(at, ranges->len, all[at].start <= address);
    /* If several units claim one merged function, the linker kept the first unit's copy. */
    while (low > 1 && all[low - 2].start == all[low - 1].start && address < all[low - 2].end)
        low--;
    return low && address < all[low - 1].end ? &all[low - 1] : NULL;
}

static bool open_go_table(struct dwarf_lines *info) {
    GElf_Shdr header;
    Elf_Scn *table = debug_sections_find(&info->own, DEBUG_IMAGE_GO_TABLE, NULL);
    if (!gelf_getshdr(table, &header) || !go_table_parse(debug_section_contents(table), &info->go))
        return false;
    info->go.text = header.sh_addr;
    info->go.func_data = debug_sections_get(&info->own, DEBUG_IMAGE_GO_FUNC_DATA);
    return true;
}

struct dwarf_lines *dwarf_lines_new(struct bytes *image, struct bytes *alt) {
    struct dwarf_lines *info = g_new(struct dwarf_lines, 1);
    *info = (struct dwarf_lines){
        .units = g_array_new(FALSE, FALSE, sizeof(struct die_range)),
        .functions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .blocks = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .scopes = g_hash_table_new(NULL, NULL),
        .names = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .first_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .paths = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    debug_sections_open(&info->own, image);
    debug_sections_open(&info->alt, alt);
    Dwarf *dwarf = debug_sections_dwarf(&info->own);
    if (dwarf && debug_sections_dwarf(&info->alt))
        dwarf_setalt(dwarf, info->alt.dwarf);
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL; dwarf && dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        if (!unit.addr)
            continue;
        add_ranges(info, info->units, &unit);
        info->has_skeletons |= skeleton_id(&unit) != 0;
    }
    g_array_sort(info->units, compare_ranges);
    if (!dwarf && !open_go_table(info))
        g_clear_pointer(&info, dwarf_lines_free);
    return info;
}

void dwarf_lines_free(struct dwarf_lines *info) {
    if (!info)
        return;
    split_dwarf_free(info->split);
    debug_sections_clear(&info->own);
    debug_sections_clear(&info->alt);
    g_array_unref(info->units);
    g_hash_table_unref(info->functions);
    g_hash_table_unref(info->blocks);
    g_hash_table_unref(info->scopes);
    g_hash_table_unref(info->names);
    g_hash_table_unref(info->first_by_name);
    g_hash_table_unref(info->paths);
    g_clear_pointer(&info->variables, g_hash_table_unref);
    g_free(info);
}

bool dwarf_lines_lacks_split(const struct dwarf_lines *info) {
    return info->has_skeletons && !info->split;
}

void dwarf_lines_add_split(struct dwarf_lines *info, struct bytes *series) {
    info->split = split_dwarf_new(series, &info->own);
}

/* The split unit of a skeleton, if it is there; else the unit itself. */
static Dwarf_Die *full_unit(struct dwarf_lines *info, Dwarf_Die *unit) {
    return (info->split && skeleton_id(unit) ? split_dwarf_unit(info->split, unit) : NULL) ?: unit;
}

/* Replaces dwarf_decl_file, which can find neither our skeletons nor DWARF 5's file number 0. */
static const char *declaring_file(const struct dwarf_lines *info, Dwarf_Die *die) {
    Dwarf_Attribute attribute;
    Dwarf_Word file = 0;
    Dwarf_Half version = 0;
    Dwarf_Die unit;
    Dwarf_Files *files = NULL;
    if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &file) < 0 ||
        !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) || (file == 0 && version < 5) ||
        dwarf_getsrcfiles(split_dwarf_skeleton(info->split, &unit) ?: &unit, &files, NULL) < 0)
        return NULL;
    return dwarf_filesrc(files, file, NULL, NULL);
}

Dwarf_Die *dwarf_lines_variable(struct dwarf_lines *info, uint64_t address) {
    if (!info->own.dwarf)
        return NULL;
    if (!info->variables) {
        info->variables = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        Dwarf_Die unit;
        for (Dwarf_CU *at = NULL; dwarf_get_units(info->own.dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;)
            if (unit.addr)
                dwarf_member_index_variables(full_unit(info, &unit), info->variables);
    }
    return g_hash_table_lookup(info->variables, GSIZE_TO_POINTER(address));
}

static bool is_named_scope(int tag) {
    return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_subprogram || tag == DW_TAG_module;
}

/* `last` is the latest DIE seen. A forged sibling could lead back into the children, which would take for ever. */
static void index_children(struct dwarf_lines *info, Dwarf_Die *parent, void *scope, GArray *functions, unsigned depth,
                           void **last) {
    Dwarf_Die die;
    for (int r = dwarf_child(parent, &die); r == 0 && depth < DEPTH_MAX && (uintptr_t)die.addr > (uintptr_t)*last;
         r = dwarf_siblingof(&die, &die)) {
        *last = die.addr;
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram && !dwarf_hasattr(&die, DW_AT_declaration))
            add_ranges(info, functions, &die);
        if (scope && is_named_scope(tag) && !dwarf_hasattr(&die, DW_AT_linkage_name))
            g_hash_table_insert(info->scopes, die.addr, scope);
        if (is_named_scope(tag) || tag == DW_TAG_lexical_block)
            index_children(info, &die, is_named_scope(tag) ? die.addr : scope, functions, depth + 1, last);
    }
}

static GArray *functions_of(struct dwarf_lines *info, Dwarf_Die *unit) {
    GArray *functions = g_hash_table_lookup(info->functions, unit->addr);
    if (!functions) {
        g_hash_table_insert(info->functions, unit->addr,
                            functions = g_array_new(FALSE, FALSE, sizeof(struct die_range)));
        index_children(info, unit, NULL, functions, 0, &(void *){NULL});
        g_array_sort(functions, compare_ranges);
    }
    return functions;
}

Dwarf_Die *dwarf_lines_function(struct dwarf_lines *info, uint64_t address) {
    struct die_range *unit = find_range(info->units, address);
    if (!unit)
        return NULL;
    unit->functions = unit->functions ?: functions_of(info, full_unit(info, &unit->die));
    struct die_range *function = find_range(unit->functions, address);
    return function ? &function->die : NULL;
}

/* The declaration that a chain of origins and specifications ends at. */
static Dwarf_Die declaration_of(Dwarf_Die die) {
    Dwarf_Attribute link;
    for (int i = 0; i < REFERENCES_MAX; i++)
        if (!(dwarf_attr(&die, DW_AT_abstract_origin, &link) || dwarf_attr(&die, DW_AT_specification, &link)) ||
            !dwarf_formref_die(&link, &die))
            break;
    return die;
}

static const char *mangled_name_of(Dwarf_Die *die) {
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute)
                                            ?: dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute));
    return name && (g_str_has_prefix(name, "_Z") || g_str_has_prefix(name, "_R")) ? name : NULL;
}

/* A lambda's class is unnamed, and has a compiler-generated call operator. */
static bool is_lambda(Dwarf_Die *die) {
    Dwarf_Die child;
    for (int r = dwarf_child(die, &child); r == 0; r = dwarf_siblingof(&child, &child))
        if (g_str_has_prefix(dwarf_diename(&child) ?: "", "operator()"))
            return true;
    return false;
}

static unsigned count_lambdas_before(Dwarf_Die *scope, const Dwarf_Die *lambda, unsigned depth) {
    unsigned count = 0;
    Dwarf_Die die;
    for (int r = dwarf_child(scope, &die); r == 0 && die.addr < lambda->addr && depth < DEPTH_MAX;
         r = dwarf_siblingof(&die, &die))
        count += dwarf_tag(&die) == DW_TAG_lexical_block ? count_lambdas_before(&die, lambda, depth + 1)
                                                         : !dwarf_diename(&die) && is_lambda(&die);
    return count;
}

/* Lambdas are numbered in the order of their scope, as in mangled names. */
static char *unqualified_name(struct dwarf_lines *info, Dwarf_Die *die) {
    if (dwarf_diename(die) || dwarf_tag(die) == DW_TAG_namespace)
        return g_strdup(dwarf_diename(die) ?: "(anonymous namespace)");
    if (!is_lambda(die))
        return g_strdup("{unnamed}");
    unsigned number = 1;
    Dwarf_Die scope;
    void *address = g_hash_table_lookup(info->scopes, die->addr);
    if (address && dwarf_die_addr_die(dwarf_cu_getdwarf(die->cu), address, &scope))
        number += count_lambdas_before(&scope, die, 0);
    return g_strdup_printf("{lambda#%u}", number);
}

/* A function with internal linkage has no linkage name, so its name is built from its enclosing scopes. */
static char *qualified_name(struct dwarf_lines *info, Dwarf_Die die, unsigned depth) {
    if (mangled_name_of(&die))
        return symbol_demangle(mangled_name_of(&die));
    g_autofree char *name = unqualified_name(info, &die);
    Dwarf_Die declaration = declaration_of(die), unit, scope;
    if (dwarf_diecu(&declaration, &unit, NULL, NULL))
        functions_of(info, &unit);
    void *address = g_hash_table_lookup(info->scopes, declaration.addr);
    if (!address || depth > REFERENCES_MAX || !dwarf_die_addr_die(dwarf_cu_getdwarf(declaration.cu), address, &scope))
        return g_steal_pointer(&name);
    g_autofree char *prefix = qualified_name(info, scope, depth + 1);
    return g_strconcat(prefix, "::", name, NULL);
}

/* Units in different folders spell one header's path differently. */
static char *declaring_path(const struct dwarf_lines *info, Dwarf_Die *die) {
    const char *file = declaring_file(info, die) ?: "";
    return *file == '/' ? g_canonicalize_filename(file, NULL) : g_path_get_basename(file);
}

static bool has_same_location(const struct dwarf_lines *info, Dwarf_Die *first, Dwarf_Die *second) {
    int lines[2] = {0};
    dwarf_decl_line(first, &lines[0]);
    dwarf_decl_line(second, &lines[1]);
    g_autofree char *a = declaring_path(info, first), *b = declaring_path(info, second);
    return lines[0] == lines[1] && g_str_equal(a, b);
}

/* Among static functions with the same name, all but the first one seen get their file and line appended. */
static char *distinct_name(struct dwarf_lines *info, Dwarf_Die *inlined) {
    Dwarf_Die declaration = declaration_of(*inlined);
    g_autofree char *name = qualified_name(info, *inlined, 0);
    Dwarf_Die *first = g_hash_table_lookup(info->first_by_name, name);
    if (!first)
        g_hash_table_insert(info->first_by_name, g_strdup(name), g_memdup2(&declaration, sizeof declaration));
    int line = 0;
    if (!first || has_same_location(info, first, &declaration) || dwarf_decl_line(&declaration, &line) != 0)
        return g_steal_pointer(&name);
    g_autofree char *file = g_path_get_basename(declaring_file(info, &declaration) ?: "");
    return g_strdup_printf("%s (%s:%d)", name, file, line);
}

static const char *name_of(struct dwarf_lines *info, Dwarf_Die *inlined) {
    Dwarf_Die declaration = declaration_of(*inlined);
    char *name = g_hash_table_lookup(info->names, declaration.addr);
    if (!name)
        g_hash_table_insert(info->names, declaration.addr,
                            name = g_strdup(mangled_name_of(inlined)) ?: distinct_name(info, inlined));
    return name;
}

static const char *path_of(struct dwarf_lines *info, Dwarf_Die *unit, const char *file) {
    char *path = file ? g_hash_table_lookup(info->paths, file) : NULL;
    if (path || !file)
        return path;
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute)) ?: "";
    path =
        *file == '/' || *folder == '/' ? g_canonicalize_filename(file, *folder == '/' ? folder : "/") : g_strdup(file);
    g_hash_table_insert(info->paths, (void *)file, path);
    return path;
}

static struct source_frame call_site_of(struct dwarf_lines *info, Dwarf_Die *unit, Dwarf_Die *inlined) {
    Dwarf_Attribute attribute;
    Dwarf_Word file = 0, line = 0;
    Dwarf_Files *files = NULL;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) < 0 ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) < 0 || line == 0 ||
        dwarf_getsrcfiles(unit, &files, NULL) < 0)
        return (struct source_frame){0};
    return (struct source_frame){NULL, path_of(info, unit, dwarf_filesrc(files, file, NULL, NULL)), (uint32_t)line};
}

static GArray *blocks_of(struct dwarf_lines *info, Dwarf_Die *die) {
    GArray *blocks = g_hash_table_lookup(info->blocks, die->addr);
    if (blocks)
        return blocks;
    g_hash_table_insert(info->blocks, die->addr, blocks = g_array_new(FALSE, FALSE, sizeof(struct die_range)));
    Dwarf_Die child;
    for (int r = dwarf_child(die, &child); r == 0; r = dwarf_siblingof(&child, &child))
        if (dwarf_tag(&child) == DW_TAG_inlined_subroutine || dwarf_tag(&child) == DW_TAG_lexical_block)
            add_ranges(info, blocks, &child);
    return blocks;
}

/* Replaces `die` by the first child that holds the address. The ranges of siblings may overlap. */
static bool descend(struct dwarf_lines *info, Dwarf_Die *die, uint64_t address) {
    const GArray *blocks = blocks_of(info, die);
    for (unsigned i = 0; i < blocks->len; i++) {
        const struct die_range *block = &g_array_index(blocks, struct die_range, i);
        if (block->start <= address && address < block->end) {
            *die = block->die;
            return true;
        }
    }
    return false;
}

static void locate_in_go(const struct dwarf_lines *info, uint64_t address, bool with_lines, GArray *frames) {
    g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(struct go_call));
    go_table_calls(&info->go, address, calls);
    g_array_set_size(frames, MAX(calls->len, 1));
    for (unsigned i = 0; i < calls->len; i++) {
        const struct go_call *call = &g_array_index(calls, struct go_call, i);
        g_array_index(frames, struct source_frame, i) = (struct source_frame){
            i + 1 < calls->len ? call->function : NULL, with_lines ? call->file : NULL, with_lines ? call->line : 0};
    }
}

void dwarf_lines_locate(struct dwarf_lines *info, uint64_t address, bool with_lines, GArray *frames) {
    g_array_append_vals(g_array_set_size(frames, 0), &(struct source_frame){0}, 1);
    if (info->go.function_count)
        locate_in_go(info, address, with_lines, frames);
    struct die_range *unit = find_range(info->units, address);
    if (!unit)
        return;
    const Dwarf_Die *function = dwarf_lines_function(info, address);
    Dwarf_Die die = function ? *function : unit->die, enclosing = die;
    for (unsigned depth = 0; function && depth < DEPTH_MAX && descend(info, &die, address); depth++) {
        if (dwarf_tag(&die) != DW_TAG_inlined_subroutine)
            continue;
        if (with_lines) {
            struct source_frame *caller = &g_array_index(frames, struct source_frame, 0),
                                site = call_site_of(info, &unit->die, &die);
            *caller =
                (struct source_frame){caller->function, site.file, site.line,
                                      site.file ? NULL : path_of(info, &unit->die, declaring_file(info, &enclosing))};
        }
        enclosing = die;
        g_array_prepend_vals(frames, &(struct source_frame){name_of(info, &die)}, 1);
    }
    if (!with_lines)
        return;
    Dwarf_Line *line = dwarf_getsrc_die(&unit->die, address);
    struct source_frame *innermost = &g_array_index(frames, struct source_frame, 0);
    int number = 0;
    if (dwarf_lineno(line, &number) == 0 && number > 0) {
        innermost->file = path_of(info, &unit->die, dwarf_linesrc(line, NULL, NULL));
        innermost->line = (uint32_t)number;
    } else {
        innermost->home = path_of(info, &unit->die, declaring_file(info, &enclosing));
    }
}
