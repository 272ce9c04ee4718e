/* Sets of small numbers, written as the kernel writes CPU lists: "0,2-3". */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/autoptr.h"

/* Above the kernel's largest pid and CPU id. */
#define IDSET_ID_MAX (UINT32_C(1) << 22)

/* The ids, sorted and distinct. */
struct idset {
    uint32_t *ids;
    unsigned count;
};

/* An empty set. */
struct idset *idset_new(void);
void idset_free(struct idset *set);
DEFINE_AUTOPTR(idset, idset_free);

/* Parses a list that is not empty. ERROR_USAGE otherwise. */
int idset_parse(const char *text, struct idset **ret_set, GError **error);

/* The CPUs in /sys/devices/system/cpu/`name`; empty if the file is absent or empty. */
struct idset *idset_read_cpus(const char *name);

void idset_add(struct idset *set, uint32_t id);
bool idset_contains(const struct idset *set, uint32_t id);

/* The shortest text that parses to this set, or "none". */
char *idset_format(const struct idset *set);

/* Like idset_format, but a long list becomes "FIRST and N more". */
char *idset_format_briefly(const struct idset *set);
