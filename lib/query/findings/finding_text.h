/* The words of a finding. */
#pragma once

#include "query/findings/diagnosis.h"

const char *finding_kind_name(const struct finding *finding);

/* The function that met it; or NULL. */
const char *finding_function(const struct finding *finding);

/* What the time went to, as a phrase that follows a duration. */
char *finding_phrase(const struct finding *finding);

/* The whole sentence. `start_ns` is that of the window. */
char *finding_text(const struct finding *finding, enum baseline baseline, int64_t start_ns);

/* The command that shows more. */
char *finding_command(const struct finding *finding, const struct request *request,
                      const struct explanation *explanation);
