/* Unwinds HotSpot's interpreted frames, compiled frames and stubs in the copy of a stack. */
#pragma once

#include "runtime/hotspot_vm.h"

/* RUNTIME_UNWIND. */
void hotspot_unwind(struct hotspot *vm, const struct runtime_query *query, struct runtime_result *result);
