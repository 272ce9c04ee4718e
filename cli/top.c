/* ringside top. */
#include "command.h"
#include "query/analyses.h"

const struct command top_command = {
    .name = "top",
    .summary = "Where CPU time went",
    .example = "ringside top --run last --by thread,function",
    .flags =
        (const struct flag[]){
            {"by", FLAG_LIST, "KEYS", "Any of function (the default), module, thread, process and cpu"}, {0}},
    .selects = true,
    .analyse = query_top,
};
