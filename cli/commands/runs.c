/* ringside runs. */
#include "query/inspect/runs.h"
#include "cli/commands/commands.h"

const struct command runs_command = {
    .name = "runs",
    .summary = "The recorded runs, newest first",
    .example = "ringside runs --since '12h ago'",
    .selects = true,
    .analyse = query_runs,
};
