#include "compare/stable_name.h"

#include <glib.h>

/* Functions that differ only in address are numbered in link order, which is unstable, and so count as one. So do
 * the lambdas of one Java method, proxies and reflective accessors. */
char *stable_name(const char *function) {
    static GRegex *clone_suffix, *java_number, *node_name;
    if (g_once_init_enter(&node_name)) {
        clone_suffix = g_regex_new(
            " #\\d+(?=\\)$)|(?:\\.(?:isra|constprop|part|cold|lto_priv|localalias|llvm|__uniq)(?:\\.\\d+)?)+(?=$| \\()",
            G_REGEX_RAW, 0, NULL);
        java_number =
            g_regex_new("(\\.lambda\\$[^. ]+?)\\$\\d+(?=$|[ (])|(\\$Proxy|\\.Generated\\w+Accessor)\\d+(?=\\.)|"
                        "^(jdk\\.proxy)\\d+(?=\\.)",
                        G_REGEX_RAW, 0, NULL);
        /* Up to node 18, the prefix differs between tiers and there is no column. */
        g_once_init_leave(&node_name,
                          g_regex_new("^(?:JS|LazyCompile|Function):[*~^+]?(.*? )(?:\\S*/)?([^/]*?):\\d+(?::\\d+)?$",
                                      G_REGEX_RAW, 0, NULL));
    }
    char *name = g_regex_match(node_name, function, 0, NULL)
                     ? g_regex_replace(node_name, function, -1, 0, "JS:\\1\\2", 0, NULL)
                     : g_regex_replace(clone_suffix, function, -1, 0, "", 0, NULL);
    if (name && (strchr(name, '$') || strstr(name, ".Generated"))) {
        g_autofree char *numbered = name;
        name = g_regex_replace(java_number, numbered, -1, 0, "\\1\\2\\3", 0, NULL);
    }
    return name ?: g_strdup(function);
}
