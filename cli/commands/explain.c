/* ringside explain. */
#include "cli/commands/commands.h"
#include "cli/common/gate.h"
#include "cli/render/explain_text.h"
#include "query/findings/explain_answer.h"

static int check_gate(const struct answer *answer) {
    const char *reason = doc_string(answer->doc, "gate_reason");
    return gate_exit_status(answer, "--fail-if-disturbed",
                            reason
                                ?: doc_is(answer->doc, "verdict", "quiet") ? NULL
                                                                           : "the verdict is unknown");
}

const struct command explain_command = {
    .name = "explain",
    .summary = "Where a run's wall time went, and whether it was disturbed",
    .example = "ringside explain --run nightly --fail-if-disturbed",
    .flags = (const struct flag[]){{"max-noise", PERCENTAGE(request.explain.max_noise), "PERCENT",
                                    "The most that outside causes may take (default: 2%)"},
                                   {"fail-if-disturbed", SWITCH(request.explain.is_gate),
                                    "Exit with 3 if any iteration was disturbed, and with 5 if that cannot be told"},
                                   GATE_ALLOW_INCONCLUSIVE_FLAG,
                                   {0}},
    .selects = true,
    .analyse = query_explain,
    .print_rows = explain_print,
    .exit_status = check_gate,
    .shows_all = true,
};
