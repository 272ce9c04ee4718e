#include "cli/common/flag.h"

#include <stdio.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

static bool joins_repeats(const struct flag *flag) {
    return flag->type == FLAG_LIST || flag->type == FLAG_CHOICES;
}

int flag_add_raw(const struct flag *flag, const char *value, json_object *raw_flags, GError **error) {
    const char *key = flag->alias_of ?: flag->name, *earlier = doc_string(raw_flags, key);
    if (flag->type == FLAG_SWITCH) {
        doc_set_bool(raw_flags, key, true);
    } else if (flag->type == FLAG_REPEATED) {
        json_object_array_add(doc_get(raw_flags, key) ?: doc_add_list(raw_flags, key), json_object_new_string(value));
    } else if (earlier && !joins_repeats(flag) && !g_str_equal(earlier, value)) {
        return error_set(error, ERROR_USAGE, "--%s takes one value, and was given '%s' and '%s'", flag->name, earlier,
                         value);
    } else {
        g_autofree char *all =
            earlier && joins_repeats(flag) ? g_strconcat(earlier, ",", value, NULL) : g_strdup(value);
        doc_set_string(raw_flags, key, all);
    }
    return 0;
}

bool flag_accepts(const struct flag *flag, json_object *value) {
    for (size_t i = 0; i < doc_length(value); i++)
        if (!json_object_is_type(doc_at(value, i), json_type_string))
            return false;
    return json_object_is_type(value, flag->type == FLAG_SWITCH     ? json_type_boolean
                                      : flag->type == FLAG_REPEATED ? json_type_array
                                                                    : json_type_string);
}

static char *join_choices(const struct flag *flag, const char *separator) {
    GString *names = g_string_new(NULL);
    for (const struct choice *choice = flag->choices; choice && choice->name; choice++)
        g_string_append_printf(names, "%s%s", names->len ? separator : "", choice->name);
    return g_string_free(names, FALSE);
}

static int add_choice(const struct flag *flag, const char *word, unsigned *bits, GError **error) {
    for (const struct choice *choice = flag->choices; choice->name; choice++) {
        if (g_ascii_strcasecmp(word, choice->name) == 0) {
            *bits |= choice->value;
            return 0;
        }
    }
    g_autofree char *names = join_choices(flag, ", ");
    return error_set(error, ERROR_USAGE, "'%s' is not one of %s", word, names);
}

static int parse_choices(const struct flag *flag, const char *text, unsigned *ret_bits, GError **error) {
    g_auto(GStrv) words = text_split_list(text);
    int r = 0;
    *ret_bits = 0;
    for (char **word = words; r == 0 && *word; word++)
        r = add_choice(flag, *word, ret_bits, error);
    return r;
}

static int parse_text(const struct flag *flag, const char *text, void *field, GError **error) {
    switch (flag->type) {
    case FLAG_NUMBER:
        return parse_number(text, flag->min, flag->max ?: UINT32_MAX, field, error);
    case FLAG_DURATION:
        return parse_duration(text, field, error);
    case FLAG_PERCENTAGE:
        ((struct optional_share *)field)->is_set = true;
        return parse_percentage(text, &((struct optional_share *)field)->value, error);
    case FLAG_CHOICE:
        return add_choice(flag, text, field, error);
    case FLAG_CHOICES:
        return parse_choices(flag, text, field, error);
    default:
        *(const char **)field = text;
        return 0;
    }
}

const char *const *flag_string_list(json_object *list, struct options *options) {
    const char **texts = g_new0(const char *, doc_length(list) + 1);
    for (size_t i = 0; i < doc_length(list); i++)
        texts[i] = json_object_get_string(doc_at(list, i));
    g_ptr_array_add(options->lists, (void *)texts);
    return texts;
}

int flag_parse(const struct flag *flag, struct options *options, GError **error) {
    void *field = (char *)options + flag->offset;
    json_object *value = doc_get(options->raw_flags, flag->name);
    const char *text = doc_string(options->raw_flags, flag->name) ?: flag->fallback;
    if (flag->type == FLAG_SWITCH)
        *(bool *)field = json_object_get_boolean(value);
    else if (flag->type == FLAG_REPEATED)
        *(const char *const **)field = doc_length(value) ? flag_string_list(value, options) : NULL;
    int r = text ? parse_text(flag, text, field, error) : 0;
    return r < 0 ? error_prefix(error, r, "--%s: ", flag->name) : 0;
}

const char *flag_hint_name(enum flag_hint hint) {
    static const char *const names[] = {"-", "files", "folders", "hosts", "runs"};
    return names[hint];
}

void flag_describe(const struct flag *flag) {
    g_autofree char *choices = join_choices(flag, " ");
    printf("--%s\t-%.1s\t%s\t%s\t%s\t%s\n", flag->name, &flag->letter,
           flag->type == FLAG_SWITCH    ? "nothing"
           : flag->type == FLAG_CHOICES ? "list"
                                        : "one",
           flag_hint_name(flag->hint), *choices ? choices : "-", flag->help);
}
