#include "query/symbolize/runtime_names.h"

#include "base/text.h"

bool is_python_interpreter(const char *name) {
    return g_str_has_prefix(name, "libpython3.") || g_str_equal(name, "python") || g_str_equal(name, "python3") ||
           (g_str_has_prefix(name, "python3.") && g_ascii_isdigit(name[strlen("python3.")]));
}

bool is_runtime_library(const char *name) {
    static const char *const java[] = {"libjvm.so", "libjava.so",   "libjli.so", "libnio.so",
                                       "libnet.so", "libjimage.so", NULL};
    return g_strv_contains(java, name) || is_python_interpreter(name);
}

bool place_is_library(const struct jit_place *place) {
    static const char *const packages[] = {"java.",
                                           "javax.",
                                           "jdk.",
                                           "sun.",
                                           "com.sun.",
                                           "kotlin.",
                                           "scala.",
                                           "org.openjdk.jmh.runner.",
                                           "org.openjdk.jmh.infra.",
                                           "org.openjdk.jmh.util.",
                                           "org.openjdk.jmh.results.",
                                           NULL};
    const char *file = place->file ?: "";
    if (place->kind == PLACE_PYTHON)
        return strstr(file, "/lib/python3") || strstr(file, "/lib64/python3") || g_str_has_prefix(file, "<frozen ");
    return place->kind != PLACE_JAVA || text_has_any_prefix(place->name, packages) ||
           strstr(place->name, "_jmhTest.") || strstr(place->name, "$$Lambda.");
}
