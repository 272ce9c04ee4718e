#include "cli/common/gate.h"

#include <stdio.h>

#include "cli/common/command.h"
#include "cli/common/log.h"

int gate_exit_status(const struct answer *answer, const char *flag, const char *reason) {
    if (doc_bool(answer->doc, "gate_failed"))
        return EXIT_GATE;
    if (!doc_get(answer->doc, "gate_failed") || !reason)
        return EXIT_SUCCESS;
    fflush(stdout);
    log_message("%s is inconclusive: %s", flag, reason);
    return EXIT_INCONCLUSIVE;
}
