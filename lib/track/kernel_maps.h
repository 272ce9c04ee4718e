/* Which module a kernel address belongs to: the kernel with its loaded modules, or a BPF program. */
#pragma once

#include "format/record.h"
#include "perf/record.h"

struct kernel_code;

struct kernel_code *kernel_code_new(void);
void kernel_code_free(struct kernel_code *code);

/* Notices modules that were loaded or removed since the last call. */
void kernel_code_refresh(struct kernel_code *code);

/* The key of the kernel's symbols in the archive. */
const char *kernel_code_key(const struct kernel_code *code);

/* For a recording of another kernel than the running one: its addresses get no names. */
void kernel_code_disown(struct kernel_code *code);

/* For a recording from elsewhere: a loaded module, whose addresses get no names. */
void kernel_code_add_module(struct kernel_code *code, const struct perf_mapping *mapping);

/* Applies a KSYMBOL record. */
void kernel_code_apply(struct kernel_code *code, const struct perf_record *record);

struct frame kernel_code_frame(const struct kernel_code *code, uint64_t address);
