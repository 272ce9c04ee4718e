/* What on a host makes benchmarks noisy, and what to change. */
#pragma once

#include "base/doc.h"

/* Appends rows of check, ok, detail and remedy for a state from host_state_read. What is unknown has no row. */
void host_check_noise(json_object *state, json_object *rows);
