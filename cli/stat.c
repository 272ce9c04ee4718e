/* ringside stat. */
#include "command.h"
#include "query/analyses.h"

const struct command stat_command = {
    .name = "stat",
    .summary = "Hardware and software counters",
    .example = "ringside stat --since -1m --by cpu --interval 10s",
    .flags = (const struct flag[]){{"by", FLAG_LIST, "KEYS", "Any of cpu, thread and process"},
                                   {"interval", FLAG_VALUE, "DURATION", "Give the counts of each such interval"},
                                   {0}},
    .selects = true,
    .analyse = query_stat,
    .shows_all = true,
};
