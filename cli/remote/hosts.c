#include "cli/remote/hosts.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"

#define FORM "[ROLE=][USER@]HOST[:PORT]"
#define FILE_SIZE_MAX MIB
#define NO_BREAK_SPACE "\u00a0"
/* Without the last two, the byte 0x85 within a character would end a line. */
#define AS_BYTES (G_REGEX_RAW | G_REGEX_DOTALL | G_REGEX_DOLLAR_ENDONLY)
enum {
    HOSTS_MAX = 1000,
    LINES_MAX = 20000
};

static void host_free(void *pointer) {
    struct host *host = pointer;
    g_free(host->role);
    g_free(host->user);
    g_free(host->name);
    g_free(host->port);
    g_free(host->store);
    g_free(host->label);
    g_free(host);
}

/* A group that took part in a match, or NULL. */
static char *group_of(const GMatchInfo *match, const char *name) {
    g_autofree char *text = g_match_info_fetch_named(match, name);
    return text && *text ? g_steal_pointer(&text) : NULL;
}

static gboolean is_same_host(const void *left, const void *right) {
    const struct host *a = left, *b = right;
    return g_str_equal(a->label, b->label) && !g_strcmp0(a->role, b->role) && !g_strcmp0(a->user, b->user) &&
           !g_strcmp0(a->store, b->store);
}

static int add_host(GPtrArray *hosts, const char *text, const char *role, const char *store, GError **error) {
    g_autoptr(GRegex) form =
        g_regex_new("^\\s*(?:(?<role>[^-=\\s][^=]*?)\\s*=\\s*)?(?<quote>[\"']?)(?:(?<user>\\w[\\w.@-]*)@)?"
                    "(?:(?:(?<name>\\w[\\w.-]*)|\\[(?<bracketed>[\\w:.%]+)\\])(?::(?<port>\\d+))?|"
                    "(?<bare>[[:xdigit:]]*:[[:xdigit:]]*:[[:xdigit:]:.]*))\\k<quote>\\s*$",
                    AS_BYTES, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(form, text, 0, &match))
        return error_set(error, ERROR_USAGE, "'%.200s' is not " FORM, text);
    /* "bench1 port=22" would otherwise parse as the host "22" with the role "bench1 port". */
    if (g_regex_match_simple("\\S\\s+(role|user|port|hostname|ansible_\\w+)\\s*=", text, AS_BYTES | G_REGEX_CASELESS,
                             0))
        return error_set(error, ERROR_USAGE, "'%.200s' is not " FORM ": it has a setting after the host", text);
    struct host *host = g_new0(struct host, 1);
    host->role = group_of(match, "role") ?: g_strdup(role);
    host->user = group_of(match, "user");
    for (const char *const *group = (const char *const[]){"name", "bracketed", "bare", NULL}; *group && !host->name;
         group++)
        host->name = group_of(match, *group);
    host->port = group_of(match, "port");
    /* No shell expands "~/" in the path, but ssh starts in the home folder. */
    host->store = g_strdup(store && g_str_has_prefix(store, "~/") ? store + 2 : store);
    host->label = !host->port
                      ? g_strdup(host->name)
                      : g_strdup_printf(g_strrstr(host->name, ":") ? "[%s]:%s" : "%s:%s", host->name, host->port);
    int r = host->port ? parse_number(host->port, 1, UINT16_MAX, &(uint64_t){0}, error) : 0;
    if (r == 0 && hosts->len == HOSTS_MAX)
        r = error_set(error, ERROR_USAGE, "there are more than %d hosts", HOSTS_MAX);
    if (r == 0 && !g_ptr_array_find_with_equal_func(hosts, host, is_same_host, NULL))
        g_ptr_array_add(hosts, host);
    else
        host_free(host);
    return r;
}

/* "[ROLE]" gives the lines after it that role. */
static int add_line(GPtrArray *hosts, const char *line, char **role, GError **error) {
    g_autoptr(GRegex) form = g_regex_new("^\\s*(?:\\[(?<section>[^]:]+)\\]|(?<host>[^#]*?)(?:\\s+store\\s*=\\s*(?:\"(?<"
                                         "quoted>[^\"]+)\"|'(?<single>[^']+)'|(?<store>\\S+)))?)\\s*(?:#.*)?$",
                                         AS_BYTES, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(form, line, 0, &match))
        return error_set(error, ERROR_USAGE, "'%.200s' is not " FORM, line);
    g_autofree char *section = group_of(match, "section"), *host = group_of(match, "host");
    g_autofree char *store = group_of(match, "quoted") ?: group_of(match, "single") ?: group_of(match, "store");
    if (section) {
        g_free(*role);
        *role = g_strstrip(g_steal_pointer(&section));
    }
    return host ? add_host(hosts, host, *role, store, error) : 0;
}

static int add_file(GPtrArray *hosts, const char *path, GError **error) {
    g_autofree char *text = NULL, *role = NULL;
    int r = file_load_text(path, FILE_SIZE_MAX, &text, error);
    if (r != 0)
        return error_prefix(error, r, "cannot use the hosts in %s: ", path);
    g_autoptr(GString) plain = g_string_new(text);
    g_string_replace(plain, NO_BREAK_SPACE, " ", 0);
    g_auto(GStrv) lines = text_split_lines(plain->str);
    if (g_strv_length(lines) > LINES_MAX + 1)
        return error_set(error, ERROR_USAGE, "%s has more than %d lines", path, LINES_MAX);
    bool names_any = false;
    for (size_t i = 0; lines[i]; i++) {
        unsigned before = hosts->len;
        r = strlen(lines[i]) > PATH_MAX
                ? error_set(error, ERROR_USAGE, "the line is too long; the most is %d bytes", PATH_MAX)
                : add_line(hosts, lines[i], &role, error);
        if (r != 0)
            return error_prefix(error, r, "%s:%zu: ", path, i + 1);
        names_any |= hosts->len > before;
    }
    return names_any || hosts->len ? 0 : error_set(error, ERROR_USAGE, "%s names no host; each line is " FORM, path);
}

int hosts_parse(const char *const *specs, const char *file, GPtrArray **ret_hosts, GError **error) {
    g_autoptr(GPtrArray) hosts = g_ptr_array_new_with_free_func(host_free);
    for (; specs && *specs; specs++) {
        int r = add_host(hosts, *specs, NULL, NULL, error);
        if (r != 0)
            return error_prefix(error, r, "--host: ");
    }
    int r = file ? add_file(hosts, file, error) : 0;
    if (r == 0)
        *ret_hosts = g_steal_pointer(&hosts);
    return r;
}
