/* Infers the frame layout of x86-64 code without CFI, from the instructions between an address and a return. */
#pragma once

#include "arch/frame_layout.h"
#include "elf/elf_file.h"

struct frame_inference;

/* `file` must outlive the result. */
struct frame_inference *frame_inference_new(const struct elf_file *file);
void frame_inference_free(struct frame_inference *inference);

/* Roughly how much memory it holds. */
size_t frame_inference_memory(const struct frame_inference *inference);

/* The layout just before the instruction at `address` runs. `follows_call` says that this is a return address. False if
 * the binary's search budget is used up for now. */
bool frame_inference_at(struct frame_inference *inference, uint64_t address, bool follows_call,
                        struct frame_layout *ret_layout);
