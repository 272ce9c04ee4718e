/* Folded stacks, as flamegraph.pl, inferno and speedscope read them: "process;caller;leaf COUNT". */
#include <inttypes.h>

#include "base/text.h"
#include "export/flame_stacks.h"
#include "export/formats.h"

/* The format has no quoting, so what its readers would take for syntax is replaced. */
static char *escape_name(const char *name) {
    char *text = g_strstrip(g_strdelimit(text_printable(name), ";", ':'));
    /* A last word that is a number would be the first count of a differential profile. */
    char *blank = strrchr(text, ' ');
    if (blank && strspn(blank + 1, G_CSET_DIGITS ".") == strlen(blank + 1))
        *blank = '_';
    /* A leading "# " would start a comment. */
    if (g_str_has_prefix(text, "# "))
        text[1] = '_';
    return text;
}

int export_folded(const struct request *request, FILE *out, struct answer *answer, GError **error) {
    g_autoptr(flame_stacks) flames = NULL;
    int r = flame_stacks_read(request, answer, &flames, error);
    if (r != 0)
        return r;
    g_autoptr(GHashTable) escaped = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (unsigned i = 0; i < flames->stacks->len; i++) {
        const struct flame_stack *stack = &g_array_index(flames->stacks, struct flame_stack, i);
        for (unsigned j = 0; j < stack->frames->len; j++) {
            struct flame_frame *frame = stack->frames->pdata[j];
            char *name = g_hash_table_lookup(escaped, frame);
            if (!name)
                g_hash_table_insert(escaped, frame, name = escape_name(frame->name));
            fprintf(out, "%s%s", j ? ";" : "", *name ? name : "[unnamed]");
        }
        fprintf(out, " %" PRId64 "\n", stack->width);
    }
    return 0;
}
