/* Checks which of a host's settings make benchmarks noisy, and suggests remedies. */
#pragma once

#include "base/doc.h"

/* Appends a status row for each known setting in a state from host_state_read. */
void host_check_noise(json_object *state, json_object *rows);
