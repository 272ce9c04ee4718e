#include "query/request/request.h"

struct request request_of(const char *store) {
    return (struct request){store, {.since_ns = INT64_MIN, .until_ns = INT64_MAX}};
}

struct request request_of_run(const char *store, uint32_t run) {
    struct request request = request_of(store);
    g_autofree char *id = g_strdup_printf("%u", run);
    request.selection.run = g_intern_string(id);
    return request;
}

unsigned request_grouping(const struct request *request, unsigned fallback) {
    return (request->by ?: fallback) & ~(unsigned)(BY_HOST | BY_ROLE);
}
