#include "service.h"

#include "saved.h"

struct service begin_service(void) {
    struct script *script = begin_script_at_hour();
    script_set_period(script, MS(10));
    int64_t now_ns = script_pause(script, 0);
    return (struct service){script, script_spawn(script, path_workload("quarters"), 0), g_rand_new_with_seed(1),
                            now_ns};
}

void serve_seconds(struct service *service, int seconds) {
    static const char *const functions[] = {"decode", "validate", "transform"};
    for (; seconds > 0; seconds--, service->now_ns += NS_PER_S) {
        int left_ms = 1000;
        for (int i = 0; i < 3; i++) {
            int ms = 300 - 100 * i + 10 * g_rand_int_range(service->random, -2, 3);
            script_compute(service->thread, MS(ms), STACK("main", functions[i]));
            left_ms -= ms;
        }
        script_sleep(service->thread, MS(left_ms));
    }
}

void serve_only(struct service *service, int seconds, const char *function) {
    script_compute(service->thread, seconds * NS_PER_S, STACK("main", function));
    service->now_ns += seconds * NS_PER_S;
}

void end_service(struct service service) {
    script_compute(service.thread, 1, STACK("main"));
    script_exit(service.thread);
    end_script(service.script);
    g_rand_free(service.random);
}

void delete_rings(void) {
    shell("rm -f store/cpu*/* store/objects/*");
}
