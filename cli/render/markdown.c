#include "cli/render/markdown.h"

#include "base/text.h"
#include "cli/render/text_output.h"
#include "query/answer/quality_text.h"

/* GitHub and GitLab autolink mentions, references and URLs after unescaping, so those need a zero-width space. */
static void print_escaped(const char *printable) {
    for (const char *at = printable; *at; at++) {
        if (strchr("\\`*_[]<>|~&#!$", *at))
            putchar('\\');
        putchar(*at);
        bool starts_link = g_str_has_prefix(at, "://") ||
                           (*at == '.' && at - printable >= 3 && g_ascii_strncasecmp(at - 3, "www", 3) == 0);
        bool starts_emoji = *at == ':' && g_ascii_isalnum(at[1]) && (at == printable || !g_ascii_isalnum(at[-1])) &&
                            (at == printable || at[-1] != ':');
        if (strchr("@#!", *at) || starts_link || starts_emoji)
            fputs("&#8203;", stdout);
    }
}

void markdown_print_line(bool strong, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *printable = text_printable_vformat(format, arguments);
    va_end(arguments);
    fputs(strong ? "### " : *printable == ' ' ? "- " : "\n", stdout);
    print_escaped(g_strchug(printable));
    putchar('\n');
}

void markdown_print_table(const struct column *columns, json_object *rows, int indent) {
    (void)indent;
    for (const struct column *column = columns; column->key; column++) {
        g_autofree char *title = g_ascii_strdown(column->title, -1);
        printf("| %c%s ", g_ascii_toupper(*title), title + 1);
    }
    puts("|");
    for (const struct column *column = columns; column->key; column++)
        fputs(column->kind < COLUMN_ID ? "|---" : "|--:", stdout);
    puts("|");
    for (size_t i = 0; i < doc_length(rows); i++) {
        for (const struct column *column = columns; column->key; column++) {
            json_object *value = doc_get(doc_at(rows, i), column->key);
            g_autofree char *cell = value ? text_value(value, column->kind) : g_strdup("");
            fputs("| ", stdout);
            print_escaped(cell);
            putchar(' ');
        }
        puts("|");
    }
}

void markdown_print_quality(const struct answer *answer) {
    g_autoptr(GPtrArray) notes = quality_text_lines(answer->quality);
    for (unsigned i = 0; i < notes->len; i++) {
        fputs(i ? "- note: " : "\n- note: ", stdout);
        print_escaped(notes->pdata[i]);
        putchar('\n');
    }
}
