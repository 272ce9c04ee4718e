/* Text by the columns that it takes in a terminal. All of it must be printable UTF-8; see text_printable. */
#pragma once

#include <glib.h>

#define ELLIPSIS "…"

int char_width(gunichar c);
int text_width(const char *text);

/* The size in bytes of the longest start that fits. */
int text_fitting_size(const char *text, int width);

/* Cuts the end off, if need be, and marks the cut. */
char *text_cut_end(const char *text, int width);

/* Cuts the start off a path, at a folder if it can. A ":LINE" at the end stays even if it does not fit. */
char *text_cut_path(const char *path, int width);
