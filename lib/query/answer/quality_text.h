/* An answer's quality in words, for every format that has room for them. */
#pragma once

#include "base/doc.h"

/* A printable line for each thing that limits the answer. */
GPtrArray *caveats_of(json_object *quality);

/* The same, where there is room to spell out more than a few gaps. */
GPtrArray *caveats_at_length(json_object *quality, size_t gaps_shown);

/* One of the quality's gaps. */
char *quality_text_of_gap(json_object *gap);
