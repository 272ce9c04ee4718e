#include "sharing.h"

/* Two threads contend only while both are on a CPU, so they are given precedence over whatever else the host runs. */
json_object *contended_lines(const char *flag, const char *workload, const char *seconds, const char *variant) {
    need_two_cpus();
    need_x86_64();
    succeed(RINGSIDE("run", flag, "--", "nice", "-n", "-10", path_workload(workload), seconds, variant));
    return ROWS("contention", "--run", "last");
}

json_object *false_sharing_in(const char *workload, const char *seconds) {
    return row_where(contended_lines("--repeat=1", workload, seconds, "plain"), "kind", "false");
}

json_object *expect_writer(json_object *line, const char *offset, const char *function) {
    json_object *access = row_where(json_member(line, "accesses"), "offset", offset);
    cr_expect_str_eq(json_text(access, "function"), function);
    cr_expect_eq(json_int(access, "size"), 8);
    cr_expect_str_eq(json_text(access, "write"), "true");
    cr_expect_eq(json_length(json_member(access, "tids")), 1);
    return access;
}

void expect_no_contention(const char *workload, const char *seconds, const char *variant) {
    json_object *lines = contended_lines("--repeat=1", workload, seconds, variant);
    cr_expect_eq(json_length(lines), 0, "%s", json_object_to_json_string(lines));
    cr_expect_str_eq(json_text(QUERY("contention", "--run", "last", "--fail-above", "0%"), "verdict"), "none found");
    cr_expect_gt(json_int(row_where(ROWS("top", "--run", "last"), "function", "work"), "samples"), 100);
}
