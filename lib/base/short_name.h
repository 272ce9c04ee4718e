/* Shortens names to a width, so that they still differ. Each omission is marked with an ellipsis. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum {
    SHORT_NAME_WIDTH_MIN = 12
};

enum name_syntax {
    NAME_PLAIN,   /* loses its middle */
    NAME_FUNCTION /* first loses the parts that name_parts_rank ranks lowest */
};

/* Returns the printable form of each of `names`, which ends with NULL, in at most `width` columns or else in
 * SHORT_NAME_WIDTH_MIN. Names that would look alike keep the words in which they differ, or else end in a tag. */
GStrv short_names(const char *const *names, enum name_syntax syntax, int width);

/* The same for one function. */
char *short_name(const char *name, int width);

/* Appends the tag of `name` to its short form, so that short_name_matches takes that for no other name. */
char *short_name_with_tag(const char *shortened, const char *name);

/* Whether `shortened` has an ellipsis, and may stand for `name`. */
bool short_name_matches(const char *name, const char *shortened);
