/* Dictionary entries as CBOR maps. One table of fields serves writing, reading and freeing. */
#pragma once

#include "base/doc.h"
#include "format/record.h"

/* Appends the entry's non-empty fields as a CBOR map. */
void entry_encode(enum entry_kind kind, const struct entry *entry, struct bytes *out);

/* A new entry. Without a document it is marked missing. */
struct entry *entry_from_doc(enum entry_kind kind, uint64_t id, json_object *doc);

/* Sets the id from the fields, so that a writer tells entries apart by content. Call it after every change. */
void entry_hash(enum entry_kind kind, struct entry *entry);

/* A copy that owns its strings. */
struct entry *entry_copy(enum entry_kind kind, const struct entry *entry);

/* Frees the strings of an entry that is embedded in another struct. */
void entry_clear(enum entry_kind kind, struct entry *entry);

/* Frees an entry and its strings. Accepts NULL. */
void entry_free(enum entry_kind kind, struct entry *entry);

/* The key of the archived object that an entry needs, or NULL. */
const char *entry_object(enum entry_kind kind, const struct entry *entry);
