#include "base/short_name.h"

#include <string.h>

#include "base/name_parts.h"
#include "base/text.h"
#include "base/text_width.h"

#define TAG_MARK " #"
#define RANK_PINNED (2 * NAME_RANK_OWN)

enum {
    PIN_ROUNDS = 6,
    PIN_REACH = 12, /* characters of a word on each side of a difference */
    TAG_DIGITS = 4,
    LONG_TAG_DIGITS = 8
};

/* One of the distinct names. It is shortened by leaving out the characters up to some rank. */
struct entry {
    char *full, *shown;
    gunichar *chars; /* NULL if the name fits whole */
    int *ranks;
    int length, pinned_width;
};

static void entry_free(void *pointer) {
    struct entry *entry = pointer;
    g_free(entry->full);
    g_free(entry->shown);
    g_free(entry->chars);
    g_free(entry->ranks);
    g_free(entry);
}

/* Returns the width of what is left above a rank, and appends that to `text` unless it is NULL. */
static int keep_above(const struct entry *entry, int rank, GString *text) {
    int width = 0;
    for (int i = 0; i < entry->length; i++) {
        bool is_kept = entry->ranks[i] > rank;
        if (!is_kept && i > 0 && entry->ranks[i - 1] <= rank)
            continue;
        gunichar c = is_kept ? entry->chars[i] : g_utf8_get_char(ELLIPSIS);
        width += is_kept ? char_width(c) : 1;
        if (text)
            g_string_append_unichar(text, c);
    }
    return width;
}

static void fit(struct entry *entry, int width) {
    int too_wide = -1, fitting = RANK_PINNED;
    while (fitting - too_wide > 1) {
        int middle = too_wide + (fitting - too_wide) / 2;
        *(keep_above(entry, middle, NULL) <= width ? &fitting : &too_wide) = middle;
    }
    GString *text = g_string_new(NULL);
    keep_above(entry, fitting, text);
    g_free(entry->shown);
    entry->shown = g_string_free(text, FALSE);
}

/* The function's own name goes last, from its middle outwards. */
static void rank_from_middle(struct entry *entry) {
    int count = 0;
    for (int i = 0; i < entry->length; i++)
        count += entry->ranks[i] == NAME_RANK_OWN;
    for (int i = 0, seen = 0; i < entry->length; i++)
        if (entry->ranks[i] == NAME_RANK_OWN)
            entry->ranks[i] += ABS(2 * seen - count), seen++;
}

static struct entry *entry_new(char *printable, enum name_syntax syntax, int width) {
    struct entry *entry = g_new0(struct entry, 1);
    entry->full = printable;
    if (text_width(printable) <= width) {
        entry->shown = g_strdup(printable);
        return entry;
    }
    glong length = 0;
    entry->chars = g_utf8_to_ucs4_fast(printable, -1, &length);
    entry->length = (int)length;
    entry->ranks = g_new(int, (gsize)length);
    for (int i = 0; i < entry->length; i++)
        entry->ranks[i] = NAME_RANK_OWN;
    if (syntax == NAME_FUNCTION)
        name_parts_rank(entry->chars, entry->length, entry->ranks);
    rank_from_middle(entry);
    fit(entry, width);
    return entry;
}

/* Keeps the word at a position, unless such words would take over half of the width. */
static void pin_word(struct entry *entry, int at, int width) {
    int start = at, end = at, added = 1, reach = MIN(PIN_REACH, width / 4);
    while (start > 0 && at - start < reach && name_char_is_in_word(entry->chars[start - 1]))
        start--;
    while (end < entry->length && end - at < reach && name_char_is_in_word(entry->chars[end]))
        end++;
    end = MIN(MAX(end, start + 1), entry->length);
    for (int i = start; i < end; i++)
        added += entry->ranks[i] == RANK_PINNED ? 0 : char_width(entry->chars[i]);
    if (entry->pinned_width + added > width / 2 + 1)
        return;
    entry->pinned_width += added;
    for (int i = start; i < end; i++)
        entry->ranks[i] = RANK_PINNED;
    fit(entry, width);
}

static void pin_difference(const GPtrArray *alike, int width) {
    const struct entry *first = alike->pdata[0];
    int common = first->length;
    for (unsigned i = 1; i < alike->len; i++) {
        const struct entry *other = alike->pdata[i];
        int same = 0;
        while (same < MIN(common, other->length) && first->chars[same] == other->chars[same])
            same++;
        common = same;
    }
    for (unsigned i = 0; i < alike->len; i++)
        if (((struct entry *)alike->pdata[i])->chars)
            pin_word(alike->pdata[i], common, width);
}

static char *append_tag(const char *shortened, const char *printable, int digits) {
    g_autofree char *sum = g_compute_checksum_for_string(G_CHECKSUM_SHA256, printable, -1);
    return g_strdup_printf("%s" TAG_MARK "%.*s", shortened, digits, sum);
}

static void add_tags(const GPtrArray *alike, int width, int digits) {
    for (unsigned i = 0; i < alike->len; i++) {
        struct entry *entry = alike->pdata[i];
        if (!entry->chars)
            continue;
        fit(entry, width - digits - (int)strlen(TAG_MARK));
        g_autofree char *untagged = entry->shown;
        entry->shown = append_tag(untagged, entry->full, digits);
    }
}

/* Changes the entries that look alike, more drastically in later rounds. False if there are none. */
static bool separate(const GPtrArray *entries, int width, int round) {
    g_autoptr(GHashTable) groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    for (unsigned i = 0; i < entries->len; i++) {
        const struct entry *entry = entries->pdata[i];
        GPtrArray *alike = g_hash_table_lookup(groups, entry->shown);
        if (!alike)
            g_hash_table_insert(groups, g_strdup(entry->shown), alike = g_ptr_array_new());
        g_ptr_array_add(alike, entries->pdata[i]);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, groups);
    for (void *alike = NULL; g_hash_table_iter_next(&each, NULL, &alike);) {
        if (((GPtrArray *)alike)->len == 1)
            continue;
        if (round < PIN_ROUNDS)
            pin_difference(alike, width);
        else
            add_tags(alike, width, round == PIN_ROUNDS ? TAG_DIGITS : LONG_TAG_DIGITS);
    }
    return g_hash_table_size(groups) < entries->len;
}

GStrv short_names(const char *const *names, enum name_syntax syntax, int width) {
    width = MAX(width, SHORT_NAME_WIDTH_MIN);
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(entry_free), in_order = g_ptr_array_new();
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (; *names; names++) {
        g_autofree char *printable = text_printable(*names);
        struct entry *entry = g_hash_table_lookup(by_name, printable);
        if (!entry) {
            g_ptr_array_add(entries, entry = entry_new(g_steal_pointer(&printable), syntax, width));
            g_hash_table_insert(by_name, entry->full, entry);
        }
        g_ptr_array_add(in_order, entry);
    }
    for (int round = 0; round < PIN_ROUNDS + 2 && separate(entries, width, round);)
        round++;
    GStrv shown = g_new0(char *, in_order->len + 1);
    for (unsigned i = 0; i < in_order->len; i++)
        shown[i] = g_strdup(((struct entry *)in_order->pdata[i])->shown);
    return shown;
}

char *short_name(const char *name, int width) {
    g_auto(GStrv) shown = short_names((const char *const[]){name, NULL}, NAME_FUNCTION, width);
    return g_steal_pointer(&shown[0]);
}

char *short_name_with_tag(const char *shortened, const char *name) {
    g_autofree char *printable = text_printable(name);
    return append_tag(shortened, printable, TAG_DIGITS);
}

/* Whether `text` has the pieces in order, with the first at its start and the last at its end. */
static bool has_pieces(const char *text, char **pieces) {
    if (!g_str_has_prefix(text, *pieces))
        return false;
    for (text += strlen(*pieces++); pieces[1]; text += strlen(*pieces++))
        if (!(text = strstr(text, *pieces)))
            return false;
    return g_str_has_suffix(text, *pieces);
}

bool short_name_matches(const char *name, const char *shortened) {
    if (!strstr(shortened, ELLIPSIS))
        return false;
    const char *tag = g_strrstr(shortened, TAG_MARK);
    size_t digits = tag ? strlen(tag + strlen(TAG_MARK)) : 0;
    if (digits != TAG_DIGITS && digits != LONG_TAG_DIGITS)
        tag = NULL;
    g_autofree char *printable = text_printable(name);
    g_autofree char *own_tag = tag ? append_tag("", printable, (int)digits) : NULL;
    bool has_tag = tag && g_str_equal(tag, own_tag) && strstr(shortened, ELLIPSIS) < tag;
    g_autofree char *pattern = has_tag ? g_strndup(shortened, (gsize)(tag - shortened)) : g_strdup(shortened);
    g_auto(GStrv) pieces = g_strsplit(pattern, ELLIPSIS, -1);
    return has_pieces(printable, pieces);
}
