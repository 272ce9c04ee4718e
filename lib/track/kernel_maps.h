/* Which module a kernel address belongs to: the kernel with its loaded modules, or a BPF program. */
#pragma once

#include "format/record.h"
#include "perf/record.h"

struct kernel_maps;

struct kernel_maps *kernel_maps_new(void);
void kernel_maps_free(struct kernel_maps *maps);

/* Notices modules that were loaded or removed since the last call. */
void kernel_maps_refresh(struct kernel_maps *maps);

/* The key of the kernel's symbols in the archive. */
const char *kernel_maps_key(const struct kernel_maps *maps);

/* For an import from another kernel than the running one: kernel addresses are not symbolized. */
void kernel_maps_disown(struct kernel_maps *maps);

/* For an import: adds a loaded module, whose addresses are not symbolized. */
void kernel_maps_add_module(struct kernel_maps *maps, const struct perf_mapping *mapping);

/* Applies a KSYMBOL record. */
void kernel_maps_apply(struct kernel_maps *maps, const struct perf_record *record);

struct frame kernel_maps_frame(const struct kernel_maps *maps, uint64_t address);
