#include "query/answer/cause_text.h"

#include <inttypes.h>

char *cause_text(json_object *cause) {
    static const char *const phrases[][2] = {
        {"steal", "stolen by the hypervisor"},          {"throttled", "throttled by its cgroup's CPU quota"},
        {"own threads", "waiting for its own threads"}, {"ringside", "in ringside's recording"},
        {"wake-up", "waiting for an idle CPU to wake"}, {"unseen", "around switches that the kernel did not report"}};
    static const char *const of_runtimes[][2] = {{"gc", "stopped for garbage collection"},
                                                 {"safepoint", "stopped at a safepoint"},
                                                 {"compiler", "in the JIT compiler, on its own threads"},
                                                 {"class loader", "loading classes"}};
    for (size_t i = 0; i < G_N_ELEMENTS(of_runtimes); i++)
        if (doc_is(cause, "kind", of_runtimes[i][0]))
            return g_strconcat(of_runtimes[i][1], doc_string(cause, "name") ? " (" : NULL, doc_string(cause, "name"),
                               ")", NULL);
    if (doc_is(cause, "kind", "shared cache"))
        return g_strdup_printf("running slower while %s[%" PRId64 "] was busy on another CPU",
                               doc_string(cause, "comm") ?: "", doc_int(cause, "pid"));
    int64_t cpu = doc_int(cause, "cpu");
    for (size_t i = 0; i < G_N_ELEMENTS(phrases); i++)
        if (doc_is(cause, "kind", phrases[i][0]) && !doc_get(cause, "pid"))
            return g_strdup_printf("%s, on cpu%" PRId64, phrases[i][1], cpu);
    if (doc_string(cause, "name"))
        return g_strdup_printf("interrupted on cpu%" PRId64 " by %s", cpu, doc_string(cause, "name"));
    if (!doc_get(cause, "pid"))
        return g_strdup_printf("preempted on cpu%" PRId64 " by a task outside the daemon's PID namespace", cpu);
    const char *parent = doc_string(cause, "parent_comm");
    return g_strdup_printf("preempted on cpu%" PRId64 " by %s[%" PRId64 "]%s%s", cpu, doc_string(cause, "comm") ?: "",
                           doc_int(cause, "pid"), parent ? ", started by " : "", parent ?: "");
}
