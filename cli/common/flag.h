/* A flag: its name, its type, and the field of `struct options` that it sets. */
#pragma once

#include "cli/common/options.h"

enum flag_type {
    FLAG_SWITCH,
    FLAG_TEXT,
    FLAG_LIST,     /* text whose repeats are joined with commas */
    FLAG_REPEATED, /* a list of strings */
    FLAG_NUMBER,
    FLAG_DURATION,
    FLAG_PERCENTAGE,
    FLAG_CHOICE,  /* one choice's value */
    FLAG_CHOICES, /* the values of a comma-separated list of choices, or'ed */
};

/* What completion offers, beside the choices. */
enum flag_hint {
    HINT_NONE,
    HINT_FILE,
    HINT_FOLDER,
    HINT_HOST,
    HINT_RUN
};

struct choice {
    const char *name;
    unsigned value;
};

struct flag {
    const char *name;
    enum flag_type type;
    size_t offset;
    const char *argument, *help;
    const struct choice *choices; /* ends with a nameless choice. For FLAG_TEXT, only for completion */
    uint64_t min, max;            /* of a number; by default up to UINT32_MAX */
    const char *fallback;         /* the default, in command-line form; or NULL */
    const char *alias_of;
    enum flag_hint hint;
    char letter;   /* of its short form; or 0 */
    bool is_local; /* not sent to remote hosts */
};

/* Each gives a flag's type and offset, and does not compile for a field of another type. */
// NOLINTNEXTLINE(bugprone-macro-parentheses): it takes a type
#define FLAG_FIELD(type, field) _Generic(((struct options *)0)->field, type : offsetof(struct options, field))
#define SWITCH(field) FLAG_SWITCH, FLAG_FIELD(bool, field), NULL
#define TEXT(field) FLAG_TEXT, FLAG_FIELD(const char *, field)
#define LIST(field) FLAG_LIST, FLAG_FIELD(const char *, field)
#define REPEATED(field) FLAG_REPEATED, FLAG_FIELD(const char *const *, field)
#define NUMBER(field) FLAG_NUMBER, FLAG_FIELD(uint64_t, field)
#define DURATION(field) FLAG_DURATION, FLAG_FIELD(int64_t, field)
#define PERCENTAGE(field) FLAG_PERCENTAGE, FLAG_FIELD(struct optional_share, field)
#define CHOICE(field) FLAG_CHOICE, FLAG_FIELD(unsigned, field)
#define CHOICES(field) FLAG_CHOICES, FLAG_FIELD(unsigned, field)

#define OF(...)                          \
    .choices = (const struct choice[]) { \
        __VA_ARGS__, {                   \
            0                            \
        }                                \
    }

/* Adds one occurrence of the flag on the command line to `raw_flags`. */
int flag_add_raw(const struct flag *flag, const char *value, json_object *raw_flags, GError **error);

/* Whether a value from the wire has the form that flag_add_raw produces. */
bool flag_accepts(const struct flag *flag, json_object *value);

/* Sets the flag's field from its raw value, or else from its default. Errors are ERROR_USAGE, and name the flag. */
int flag_parse(const struct flag *flag, struct options *options, GError **error);

/* Converts a JSON list to a NULL-terminated array of strings, which the options own. */
const char *const *flag_string_list(json_object *list, struct options *options);

const char *flag_hint_name(enum flag_hint hint);

/* Prints a line for completion, with tabs between: the name, the short name, what it takes (nothing, one, or a list),
 * the hint, the choices and the help. An empty field is "-". */
void flag_describe(const struct flag *flag);
