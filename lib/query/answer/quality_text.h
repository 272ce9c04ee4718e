/* Formats an answer's quality as lines of text. */
#pragma once

#include "base/doc.h"

/* A printable line for each kind of thing that limits the answer. */
GPtrArray *quality_text_lines(json_object *quality);

/* The same, listing up to `gaps_shown` gaps one by one, unless that is 0. */
GPtrArray *quality_text_lines_with_gaps(json_object *quality, size_t gaps_shown);

/* Formats one entry of the quality's `gaps`. */
char *quality_text_of_gap(json_object *gap);
