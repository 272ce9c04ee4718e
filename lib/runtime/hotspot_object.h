/* Names the field of a Java object that a compiled instruction accesses. */
#pragma once

#include "runtime/hotspot_vm.h"

/* RUNTIME_NAME_FIELD. */
void hotspot_name_field(struct hotspot *vm, const struct runtime_query *query, struct runtime_result *result);
