/* `top` for a view that asks again and again, and should not read the same symbols each time. */
#pragma once

#include "query/answer/answer.h"

/* The names of code, kept until the store's archive changes or they are a minute old. */
struct top_names;

struct top_names *top_names_new(void);
void top_names_free(struct top_names *names);
DEFINE_AUTOPTR(top_names, top_names_free);

/* As query_top. The requests of one `names` may differ only in their times. */
int query_top_again(json_object *request, struct top_names *names, struct answer *answer, GError **error);

analysis query_top;
