/* How wide text output may be, and sentences that fit it. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/doc.h"

struct text_layout {
    int width;
    bool is_strict; /* sentences wrap and tables lose columns. Otherwise only names are shortened */
};

/* Turns all fitting off, for --full-names. */
void text_layout_keep_whole(void);

/* For text on a stream: $COLUMNS or else the terminal's width, and with neither a width that is not strict. */
struct text_layout text_layout_of(FILE *stream);

/* The layout of a screen of that width. */
struct text_layout text_layout_of_width(int width);

/* Takes the names of functions and variables in a document as those that later sentences may have. */
void text_layout_learn_names(json_object *doc);

/* A printable sentence with those names shortened, on one line. */
char *text_layout_shorten(struct text_layout layout, const char *sentence);

/* The same, wrapped if the layout is strict. No word, name or 'quoted command' is broken. Later lines start at
 * `indent`; if that is negative, under the text that follows a label such as "note: ". */
char *text_layout_wrap(struct text_layout layout, const char *sentence, int indent);
