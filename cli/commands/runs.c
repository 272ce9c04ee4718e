/* ringside runs. */
#include "query/inspect/runs.h"
#include "cli/commands/commands.h"
#include "cli/render/runs_text.h"

const struct command runs_command = {
    .name = "runs",
    .summary = "The recorded runs, newest first",
    .example = "ringside runs --since '12h ago'",
    .flags = (const struct flag[]){{"name", TEXT(request.runs.name), "GLOB", "Runs by name", .hint = HINT_RUN},
                                   {"tag", REPEATED(request.runs.tags), "KEY=VALUE", "Runs that have this tag"},
                                   {0}},
    .selects = true,
    .analyse = query_runs,
    .print_rows = runs_print,
};
