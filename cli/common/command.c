#include "cli/common/command.h"

#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "store/store.h"
#include "wire/control.h"

enum {
    FLUSH_WAIT_MS = 2000
};

static const struct flag store_flags[] = {
    {"store", FLAG_VALUE, "PATH", "The store (default: $RINGSIDE_STORE, " STORE_SYSTEM_PATH ", or your own)"},
    {0},
};

static const struct flag selection_flags[] = {
    {"run", FLAG_VALUE, "NAME|ID|last", "A run's time and its process tree"},
    {"iteration", FLAG_VALUE, "N", "With --run: one iteration, counted from 1"},
    {"phase", FLAG_VALUE, "NAME", "With --run: the time in the phases of that name"},
    {"all-tasks", FLAG_SWITCH, NULL, "With --run: every task, not only the run's own"},
    {"since", FLAG_VALUE, "TIME", "From -40s, '5m ago', 14:05, 'yesterday 03:10', a date and time, or @EPOCH"},
    {"until", FLAG_VALUE, "TIME", "Up to such a time"},
    {"cpu", FLAG_LIST, "LIST", "CPU ids, such as 0,2-3; or all"},
    {"only-shards", FLAG_LIST, "LIST", "Positions in the sorted list of shards, from 0"},
    {"only-threads", FLAG_LIST, "TIDS", "Thread ids"},
    {"tid", FLAG_LIST, "TIDS", "The same as --only-threads", "only-threads"},
    {"pid", FLAG_LIST, "PIDS", "Process ids"},
    {"comm", FLAG_VALUE, "GLOB", "Threads by name"},
    {"cgroup", FLAG_VALUE, "PATH", "Tasks in a cgroup, or below it"},
    {"event", FLAG_VALUE, "NAME", "Of an import: the event whose samples count (default: the clock or cycles)"},
    {0},
};

static const struct flag naming_flags[] = {
    {"debug-dir", FLAG_REPEATED, "DIR", "Look here for binaries and debug files that the store lacks"},
    {0},
};

const struct flag output_flags[] = {
    {"json", FLAG_SWITCH, NULL, "Print JSON", .is_local = true},
    {"csv", FLAG_SWITCH, NULL, "Print CSV", .is_local = true},
    {"limit", FLAG_VALUE, "N", "Print at most N rows; 0 for all", .is_local = true},
    {0},
};

static const struct flag remote_flags[] = {
    {"host", FLAG_REPEATED, "[ROLE=][USER@]HOST[:PORT]", "Ask this host, over ssh; --store is then its store",
     .is_local = true},
    {"hosts", FLAG_VALUE, "FILE", "Ask the hosts in this file, one a line", .is_local = true},
    {"identity", FLAG_VALUE, "KEY", "The key file for ssh", .is_local = true},
    {"ssh-option", FLAG_REPEATED, "KEY=VALUE", "An option for ssh", .is_local = true},
    {"remote-path", FLAG_VALUE, "PROGRAM", "Where ringside is on the hosts", .is_local = true},
    {"timeout", FLAG_VALUE, "DURATION", "How long a host may take (default: 60s)", .is_local = true},
    {0},
};

/* All that a command takes, in the order of its help. */
static GPtrArray *flags_of(const struct command *command) {
    const struct flag *const lists[] = {command->flags,
                                        command->shared_flags[0],
                                        command->shared_flags[1],
                                        command->shared_flags[2],
                                        command->names_code ? naming_flags : NULL,
                                        store_flags,
                                        command->selects ? selection_flags : NULL,
                                        command->analyse ? output_flags : NULL,
                                        command_is_remote(command) ? remote_flags : NULL};
    GPtrArray *flags = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (const struct flag *flag = lists[i]; flag && flag->name; flag++)
            g_ptr_array_add(flags, (void *)flag);
    return flags;
}

const struct flag *command_flag(const struct command *command, const char *key) {
    g_autoptr(GPtrArray) flags = flags_of(command);
    for (unsigned i = 0; i < flags->len; i++)
        if (g_str_equal(((const struct flag *)flags->pdata[i])->name, key))
            return flags->pdata[i];
    return NULL;
}

struct parser {
    GHashTable *flags; /* by name */
    json_object *request;
};

static gboolean on_flag(const char *name, const char *value, void *context, GError **error) {
    struct parser *parser = context;
    const struct flag *flag = g_hash_table_lookup(parser->flags, name + strspn(name, "-"));
    const char *key = flag->key ?: flag->name, *earlier = doc_string(parser->request, key);
    if (flag->kind == FLAG_VALUE && earlier && !g_str_equal(earlier, value))
        return error_set(error, ERROR_USAGE, "%s takes one value, and was given '%s' and '%s'", name, earlier, value) ==
               0;
    if (flag->kind == FLAG_SWITCH) {
        doc_set_bool(parser->request, key, true);
    } else if (flag->kind == FLAG_REPEATED) {
        json_object_array_add(doc_get(parser->request, key) ?: doc_add_list(parser->request, key),
                              json_object_new_string(value));
    } else {
        g_autofree char *all =
            flag->kind == FLAG_LIST && earlier ? g_strconcat(earlier, ",", value, NULL) : g_strdup(value);
        doc_set_string(parser->request, key, all);
    }
    return TRUE;
}

static void add_flags(struct parser *parser, GOptionGroup *group, const struct command *command) {
    g_autoptr(GPtrArray) all = flags_of(command);
    for (unsigned i = 0; i < all->len; i++) {
        const struct flag *flag = all->pdata[i];
        /* As file names, values reach the callback as the bytes that were typed, whatever the locale. */
        int form = flag->kind == FLAG_SWITCH ? G_OPTION_FLAG_NO_ARG : G_OPTION_FLAG_FILENAME;
        g_option_group_add_entries(group, (GOptionEntry[]){{flag->name, flag->letter, form, G_OPTION_ARG_CALLBACK,
                                                            on_flag, flag->help, flag->argument},
                                                           {0}});
        g_hash_table_insert(parser->flags, (char *)flag->name, (void *)flag);
        if (flag->letter)
            g_hash_table_insert(parser->flags, (char *)g_intern_string((char[]){flag->letter, 0}), (void *)flag);
    }
}

static char *default_store(void) {
    const char *named = g_getenv("RINGSIDE_STORE");
    if (named && *named)
        return g_strdup(named);
    if (access(STORE_SYSTEM_PATH, R_OK | X_OK) == 0)
        return g_strdup(STORE_SYSTEM_PATH);
    return g_build_filename(g_get_user_state_dir(), "ringside", NULL);
}

int command_parse(const struct command *command, char **arguments, json_object **ret_request, GError **error) {
    g_autoptr(json_object) request = json_object_new_object();
    g_autoptr(GHashTable) flags = g_hash_table_new(g_str_hash, g_str_equal);
    struct parser parser = {flags, request};
    g_autofree char *program = g_strconcat("ringside ", command->name, NULL);
    g_autofree char *example = g_strconcat("Example:\n  ", command->example, NULL);
    g_set_prgname(program);
    g_autoptr(GOptionContext) context = g_option_context_new(command->operands);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, example);
    g_option_context_set_strict_posix(context, command->wraps_command);
    GOptionGroup *group = g_option_group_new(NULL, NULL, NULL, &parser, NULL);
    g_option_context_set_main_group(context, group);
    add_flags(&parser, group, command);

    g_auto(GStrv) rest = g_strdupv(arguments - 1);
    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse_strv(context, &rest, &cause))
        return error_set(error, ERROR_USAGE, "%s; see '%s --help'", cause->message, program);
    char **operand = rest + 1 + (g_strcmp0(rest[1], "--") == 0);
    if (*operand && !command->operands)
        return error_set(error, ERROR_USAGE, "unexpected argument '%s'; see '%s --help'", *operand, program);
    for (json_object *operands = doc_add_list(request, "operands"); *operand; operand++)
        json_object_array_add(operands, json_object_new_string(*operand));
    g_autofree char *store = default_store();
    bool names_hosts = request_names_hosts(request);
    for (const struct flag *flag = remote_flags; !names_hosts && flag->name; flag++)
        if (doc_get(request, flag->name))
            return error_set(error, ERROR_USAGE, "--%s goes with --host or --hosts", flag->name);
    if (!doc_string(request, "store") && !names_hosts)
        doc_set_string(request, "store", store);
    *ret_request = g_steal_pointer(&request);
    return 0;
}

/* A query of the present should see what has just happened. Without a daemon's help it is up to a second behind. */
void command_flush_daemon(json_object *request, struct answer *answer) {
    auto_fd int fd = doc_get(request, "run") || doc_bool(request, "read-only")
                         ? -1
                         : control_connect(doc_string(request, "store"), NULL);
    g_autoptr(json_object) flush = control_request("flush"), reply = NULL;
    if (fd >= 0 && control_call(fd, flush, FLUSH_WAIT_MS, &reply, NULL) == -ETIMEDOUT)
        answer_note(answer, "the daemon is stopped or still archiving, so the newest data or its lines may be missing");
    DOC_SHARE_PRESENT(request, reply, "unwritten");
}
