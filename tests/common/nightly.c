#include "nightly.h"

json_object *simulate_night(struct script *script, struct night night) {
    static int id;
    id++;
    struct script_run *run = script_begin_run(script, "nightly");
    script_begin_iteration(run);
    struct script_thread *thread = script_spawn(script, path_workload("quarters"), 0);
    if (night.neighbour_ms)
        run_neighbour(script, night.neighbour_ms);
    script_compute(thread, MS(30), STACK("main", "decode"));
    if (night.sleep_ms)
        script_sleep(thread, MS(night.sleep_ms));
    script_compute(thread, MS(20 + night.extra_ms), STACK("main", "validate"));
    script_compute(thread, MS(50) + 100 * NS_PER_US * (id * 3 % 5), STACK("main", night.transform_as ?: "transform"));
    script_exit(thread);
    script_end_iteration(run);
    script_end_run(run);
    doc_set_string(doc_add_map(script_run_doc(run), "tags"), "commit", text_of("c%d", id));
    return script_run_doc(run);
}

void simulate_nights(struct script *script, int count, struct night night) {
    for (int i = 0; i < count; i++)
        simulate_night(script, night);
}

void add_night_score(json_object *run, const char *name, const char *unit, double value) {
    json_object *iteration = doc_at(doc_get(run, "iterations"), 0);
    json_object *score = doc_append_map(doc_get(iteration, "scores") ?: doc_add_list(iteration, "scores"));
    doc_set_string(score, "name", name);
    doc_set_string(score, "unit", unit);
    doc_set_string(score, "better", g_str_has_suffix(unit, "/s") ? "higher" : "lower");
    doc_set_string(score, "harness", g_str_has_prefix(name, "Benchmark") ? "go" : "jmh");
    json_object_array_add(doc_add_list(score, "values"), json_object_new_double(value));
}
