/* ringside sched. */
#include "command.h"
#include "query/analyses.h"

const struct command sched_command = {
    .name = "sched",
    .summary = "Context switches, migrations, and time spent waiting for a core",
    .example = "ringside sched --run last --by process",
    .flags = (const struct flag[]){{"by", FLAG_LIST, "KEYS", "Any of thread (the default), process and cpu"}, {0}},
    .selects = true,
    .analyse = query_sched,
};
