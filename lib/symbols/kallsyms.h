/* The running kernel's functions, and those of its modules. */
#pragma once

#include "symbols/symtab.h"

/* A key for the object archive that changes with each boot and with the set of loaded modules. */
char *kallsyms_key(void);

/* Adds the functions of /proc/kallsyms. -EACCES if the kernel hides their addresses. */
int kallsyms_add(struct symtab_builder *builder);
