/* Prints an answer as text, JSON or CSV. The output is always printable UTF-8. */
#pragma once

#include <stdio.h>

#include "cli/common/command.h"

enum output_format {
    OUTPUT_TEXT,
    OUTPUT_JSON,
    OUTPUT_CSV,
    OUTPUT_QUICKFIX
};

struct output {
    enum output_format format;
    uint64_t limit; /* of rows */
    bool limit_given;
};

/* Parses --json, --csv, --quickfix and --limit. */
int output_parse(const struct options *options, struct output *ret_output, GError **error);

/* How many rows will be printed, unless they come as a stream. */
uint64_t output_row_limit(struct output output, const struct command *command);

/* Prints to stdout. Where the format has no place for the quality of the data, that goes to stderr. */
void render(struct answer *answer, struct output output, const struct command *command);

/* One line of JSON, with its newline. */
char *render_json(json_object *value);
