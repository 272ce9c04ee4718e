/* Formats a cause of lost time. */
#pragma once

#include "base/doc.h"

/* Formats a cause from `explain` as a phrase that follows a duration. */
char *cause_text(json_object *cause);
