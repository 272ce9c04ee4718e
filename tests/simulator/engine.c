#include "engine.h"

#include "support/child.h"
#include "support/paths.h"

enum {
    METHODS_OF_CLASS = 20,
    DEPTH = 2 * METHODS_OF_CLASS
};

static char *source_of(unsigned classes) {
    GString *text = g_string_new("#include <map>\n#include <string>\n"
                                 "namespace acme::trading_platform::matching_engine::detail {\n"
                                 "struct Buy;\nstruct Sell;\n"
                                 "using Levels = std::map<std::string, std::map<std::string, long>>;\n");
    for (unsigned i = 0; i < classes; i++) {
        g_string_append_printf(text, "template <class Side, class Store> struct OrderBook%u {\n", i);
        for (unsigned j = 0; j < METHODS_OF_CLASS; j++)
            g_string_append_printf(text, "    long match_%u_%u(const Store &, long price) { return price * %u; }\n", i,
                                   j, j + 3);
        g_string_append_printf(
            text, "};\ntemplate struct OrderBook%u<Buy, Levels>;\ntemplate struct OrderBook%u<Sell, Levels>;\n", i, i);
    }
    return g_string_free(g_string_append(text, "}\nint main() {}\n"), FALSE);
}

/* The places of the methods, in the order of their classes. */
static GStrv build(const char *folder, unsigned methods) {
    g_autofree char *source = source_of(methods / DEPTH);
    g_file_set_contents(path_join(folder, "a_generated_matching_engine_with_a_long_name.cpp"), source, -1, NULL);
    const char *script = "cd \"$0\"; c++ -std=c++17 -g1 -pie -fPIE a_generated*.cpp -o engine; "
                         "nm -n engine | sed -n '/match_[0-9]/s/^/+0x/p' | cut -d ' ' -f 1";
    g_autoptr(child) compiler = child_run(ARGS("sh", "-ec", script, folder));
    GStrv places = g_strsplit(g_strstrip(compiler->out), "\n", -1);
    if (g_strv_length(places) != methods)
        g_error("cannot build the engine: %s", compiler->err);
    return places;
}

void engine_simulate(struct script *script, const char *folder, unsigned methods, unsigned iterations) {
    g_auto(GStrv) places = build(folder, methods);
    struct script_run *run = script_begin_run(script, "engine");
    for (unsigned i = 0; i < iterations; i++) {
        script_begin_iteration(run);
        struct script_thread *thread = script_spawn(script, path_join(folder, "engine"), 0);
        for (unsigned method = 0; method < methods; method++) {
            const char *stack[DEPTH + 3] = {"main"};
            unsigned depth = method < DEPTH ? method : DEPTH - method % 4;
            memcpy(stack + 1, places, depth * sizeof *stack);
            stack[depth + 1] = places[method];
            script_compute(thread, (1 + (method >= DEPTH ? 200 / (method - DEPTH + 1) : 0)) * NS_PER_MS, stack);
        }
        script_exit(thread);
        script_end_iteration(run);
    }
    script_end_run(run);
}
