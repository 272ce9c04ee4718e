/* The values of a request, which is a document with each flag's name and its value as typed. Errors are ERROR_USAGE,
 * and name the flag. */
#pragma once

#include "base/doc.h"

/* Parses the list under `key` into a bit for each position in `names`, where `allowed` has that bit. */
int request_choices(json_object *request, const char *key, const char *const *names, unsigned allowed,
                    unsigned fallback, unsigned *ret_bits, GError **error);

/* These parse the value of the flag `key`, and leave the result alone if it was not given. */
int request_number(json_object *request, const char *key, uint64_t min, uint64_t max, uint64_t *ret_value,
                   GError **error);
int request_duration(json_object *request, const char *key, int64_t *ret_ns, GError **error);
int request_percentage(json_object *request, const char *key, double *ret_share, GError **error);
