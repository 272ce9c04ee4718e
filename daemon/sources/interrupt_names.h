/* Turns the source of an interrupt, as the BPF programs give it, into its kind and its name. */
#pragma once

#include <glib.h>

#include "format/record.h"

/* An empty cache of names; g_hash_table_unref frees it. */
GHashTable *interrupt_names_new(void);

/* An INTERRUPT record, without its times. */
struct record interrupt_record(GHashTable *names, uint32_t context, uint32_t number);
