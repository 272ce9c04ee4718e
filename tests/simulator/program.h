/* Finds places in a real binary by name, so that a script's samples have real symbols, lines and code. */
#pragma once

#include <stdint.h>

struct program;

/* These end the process with a message if what they look for is not there. */
struct program *program_open(const char *path);
void program_free(struct program *program);

/* The position in the file of "FUNCTION"'s entry, or with "FUNCTION@TEXT" of its first instruction whose source line
 * holds that text, which may be in an inlined function. "+0xOFFSET" is that position. */
uint64_t program_find_code(struct program *program, const char *place);

/* The address of a variable, before relocation. */
uint64_t program_find_variable(const struct program *program, const char *name);
