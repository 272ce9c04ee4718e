/* Bytes and untrusted strings as text. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Lower-case hex digits for `size` bytes. */
char *hex_encode(const uint8_t *bytes, size_t size);

/* Decodes exactly `size` bytes. False, with `ret_bytes` untouched, for NULL or any other text. */
bool hex_decode(const char *text, uint8_t *ret_bytes, size_t size);

/* Valid UTF-8 with control and bidirectional characters escaped, so that it is safe to print to a terminal. */
char *text_printable(const char *text);

/* text_printable of a formatted string. */
char *text_printable_vformat(const char *format, va_list arguments) G_GNUC_PRINTF(1, 0);

/* The first `most` strings with commas between them, and how many more there are; or "none". */
char *text_join_some(const GPtrArray *strings, unsigned max_count);

/* Splits at commas, strips blanks and drops empty parts. */
GStrv text_split_list(const char *text);

/* The lines of a text file, whichever line ends it has, and without a byte order mark. */
GStrv text_split_lines(const char *text);

/* `prefixes` ends with NULL. */
bool text_has_any_prefix(const char *text, const char *const *prefixes);
