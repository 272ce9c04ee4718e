#include "cli/common/command.h"

#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "cli/common/older_files.h"
#include "store/store.h"
#include "wire/control.h"

enum {
    FLUSH_WAIT_MS = 2000
};

static const struct flag store_flags[] = {
    {"store", TEXT(request.store), "PATH", "The store (default: $RINGSIDE_STORE, " STORE_SYSTEM_PATH ", or your own)",
     .hint = HINT_FILE},
    {0},
};

static const struct flag selection_flags[] = {
    {"run", TEXT(request.selection.run), "NAME|ID|last", "A run's time and its process tree", .hint = HINT_RUN},
    {"iteration", TEXT(request.selection.typed.iteration), "N", "With --run: one iteration, counted from 1"},
    {"phase", TEXT(request.selection.phase), "NAME",
     "With --run: the phases of that name, or of the only one that contains it"},
    {"whole-run", SWITCH(request.is_whole_run), "With --run: also a harness's warm-up and the time between benchmarks"},
    {"all-tasks", SWITCH(request.selection.all_tasks), "With --run: every task, not only the run's own"},
    {"since", TEXT(request.selection.typed.since), "TIME",
     "From -40s, '5m ago', 14:05, 'yesterday 03:10', a date and time, or @EPOCH"},
    {"until", TEXT(request.selection.typed.until), "TIME", "Up to this time, in the same forms"},
    {"cpu", LIST(request.selection.typed.cpus), "LIST", "CPU ids, such as 0,2-3; or all"},
    {"only-shards", LIST(request.selection.typed.shards), "LIST", "Positions in the sorted list of shards, from 0"},
    {"only-threads", LIST(request.selection.typed.tids), "TIDS", "Thread ids"},
    {"tid", LIST(request.selection.typed.tids), "TIDS", "The same as --only-threads", .alias_of = "only-threads"},
    {"pid", LIST(request.selection.typed.pids), "PIDS", "Process ids"},
    {"comm", TEXT(request.selection.comm), "GLOB", "Threads by name"},
    {"cgroup", TEXT(request.selection.typed.cgroup), "PATH", "Tasks in a cgroup, or below it"},
    {"event", TEXT(request.selection.event), "NAME",
     "For an import: the event whose samples count (default: the clock or cycles)"},
    {0},
};

static const struct flag symbol_flags[] = {
    {"debug-dir", REPEATED(request.debug_dirs), "DIR", "Look here for binaries and debug files that the store lacks",
     .hint = HINT_FOLDER},
    {0},
};

const struct flag output_flags[] = {
    {"json", SWITCH(output.json), "Print JSON", .is_local = true},
    {"csv", SWITCH(output.csv), "Print CSV", .is_local = true},
    {"full-names", SWITCH(output.full_names), "Print whole names and paths, and all columns, however wide",
     .is_local = true},
    {"limit", NUMBER(output.limit), "N", "Print at most N rows; 0 for all", .is_local = true},
    {0},
};

static const struct flag remote_flags[] = {
    {"host", REPEATED(remote.hosts), "[ROLE=][USER@]HOST[:PORT]", "Ask this host, over ssh; --store is then its store",
     .hint = HINT_HOST, .is_local = true},
    {"hosts", TEXT(remote.hosts_file), "FILE", "Ask the hosts in this file, one a line", .hint = HINT_FILE,
     .is_local = true},
    {"identity", TEXT(remote.identity), "KEY", "The key file for ssh", .hint = HINT_FILE, .is_local = true},
    {"ssh-option", REPEATED(remote.ssh_options), "KEY=VALUE", "An option for ssh", .is_local = true},
    {"remote-path", TEXT(remote.program), "PROGRAM", "Where ringside is on the hosts", .fallback = "ringside",
     .hint = HINT_FILE, .is_local = true},
    {"timeout", DURATION(remote.timeout_ns), "DURATION", "How long a host may take (default: 60s)", .fallback = "60s",
     .is_local = true},
    {0},
};

/* All flags of a command, in the order of its help. */
static GPtrArray *flags_of(const struct command *command) {
    const struct flag *const lists[] = {command->flags,
                                        command->shared_flags[0],
                                        command->shared_flags[1],
                                        command->shared_flags[2],
                                        command->symbolizes ? symbol_flags : NULL,
                                        store_flags,
                                        command->selects ? selection_flags : NULL,
                                        command_is_query(command) ? output_flags : NULL,
                                        command_is_remote(command) ? remote_flags : NULL};
    GPtrArray *flags = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (const struct flag *flag = lists[i]; flag && flag->name; flag++)
            g_ptr_array_add(flags, (void *)flag);
    return flags;
}

const struct flag *command_flag(const struct command *command, const char *name) {
    g_autoptr(GPtrArray) flags = flags_of(command);
    for (unsigned i = 0; i < flags->len; i++)
        if (g_str_equal(((const struct flag *)flags->pdata[i])->name, name))
            return flags->pdata[i];
    return NULL;
}

struct parser {
    GHashTable *flags; /* by name */
    json_object *raw_flags;
};

static gboolean on_flag(const char *name, const char *value, void *context, GError **error) {
    struct parser *parser = context;
    return flag_add_raw(g_hash_table_lookup(parser->flags, name + strspn(name, "-")), value, parser->raw_flags,
                        error) == 0;
}

static void add_flags(struct parser *parser, GOptionGroup *group, const struct command *command) {
    g_autoptr(GPtrArray) all = flags_of(command);
    for (unsigned i = 0; i < all->len; i++) {
        const struct flag *flag = all->pdata[i];
        /* With G_OPTION_FLAG_FILENAME, the callback gets a value's bytes unconverted, whatever the locale. */
        int form = flag->type == FLAG_SWITCH ? G_OPTION_FLAG_NO_ARG : G_OPTION_FLAG_FILENAME;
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

int command_parse_raw(const struct command *command, json_object *raw_flags, struct options **ret_options,
                      GError **error) {
    g_autoptr(options) options = g_new(struct options, 1);
    *options = (struct options){command, .request = request_of(NULL), .raw_flags = json_object_get(raw_flags),
                                .lists = g_ptr_array_new_with_free_func(g_free)};
    options->request.omits_warmup = command->omits_warmup;
    options->operands = flag_string_list(doc_get(raw_flags, "operands"), options);
    options->operand_count = (unsigned)doc_length(doc_get(raw_flags, "operands"));
    g_autoptr(GPtrArray) flags = flags_of(command);
    int r = 0;
    for (unsigned i = 0; r == 0 && i < flags->len; i++)
        r = flag_parse(flags->pdata[i], options, error);
    r = r ?: selection_parse(&options->request.selection, error);
    if (r != 0)
        return r;
    options->request.base.until_ns = INT64_MAX;
    r = selection_parse(&options->request.base, error);
    if (r != 0)
        return error_prefix(error, r, "the base's ");
    if (!options->request.store && !options_name_hosts(options))
        options->request.store = options->default_store = default_store();
    *ret_options = g_steal_pointer(&options);
    return 0;
}

int command_parse(const struct command *command, char **arguments, struct options **ret_options, GError **error) {
    g_autoptr(json_object) raw_flags = json_object_new_object();
    g_autoptr(GHashTable) flags = g_hash_table_new(g_str_hash, g_str_equal);
    struct parser parser = {flags, raw_flags};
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
    bool is_parsed = g_option_context_parse_strv(context, &rest, &cause);
    older_files_watch(doc_string(raw_flags, "html"));
    if (!doc_get(raw_flags, "host") && !doc_get(raw_flags, "hosts"))
        older_files_watch(doc_string(raw_flags, "output"));
    if (!is_parsed)
        return error_set(error, ERROR_USAGE, "%s; see '%s --help'", cause->message, program);
    char **operand = rest + 1 + (g_strcmp0(rest[1], "--") == 0);
    if (*operand && !command->operands)
        return error_set(error, ERROR_USAGE, "unexpected argument '%s'; see '%s --help'", *operand, program);
    for (json_object *operands = doc_add_list(raw_flags, "operands"); *operand; operand++)
        json_object_array_add(operands, json_object_new_string(*operand));
    bool names_hosts = doc_get(raw_flags, "host") || doc_get(raw_flags, "hosts");
    for (const struct flag *flag = remote_flags; !names_hosts && flag->name; flag++)
        if (doc_get(raw_flags, flag->name))
            return error_set(error, ERROR_USAGE, "--%s goes with --host or --hosts", flag->name);
    return command_parse_raw(command, raw_flags, ret_options, error);
}

void options_free(struct options *options) {
    if (!options)
        return;
    selection_clear(&options->request.selection);
    json_object_put(options->request.unwritten);
    json_object_put(options->raw_flags);
    g_ptr_array_unref(options->lists);
    g_free(options->default_store);
    g_free(options);
}

bool options_have(const struct options *options, const char *name) {
    g_assert(command_flag(options->command, name));
    return doc_get(options->raw_flags, name);
}

const char *options_text(const struct options *options, const char *name) {
    return options_have(options, name) ? doc_string(options->raw_flags, name) : NULL;
}

int options_set(struct options *options, const char *name, json_object *value, GError **error) {
    doc_set(options->raw_flags, name, value);
    return flag_parse(command_flag(options->command, name), options, error);
}

void command_describe(const struct command *command) {
    printf("%s\t%s\t%s\n", command->operands ?: "-", flag_hint_name(command->operand_hints[0]),
           flag_hint_name(command->operand_hints[1]));
    g_autoptr(GPtrArray) flags = flags_of(command);
    for (unsigned i = 0; i < flags->len; i++)
        flag_describe(flags->pdata[i]);
}

int command_answer(const struct options *options, struct answer *answer, GError **error) {
    const struct command *command = options->command;
    return command->answer ? command->answer(options, answer, error)
                           : command->analyse(&options->request, answer, error);
}

/* Without a flush, the store is up to a second behind. */
void command_flush_daemon(struct options *options, struct answer *answer) {
    struct request *request = &options->request;
    auto_fd int fd = request->selection.run || request->is_read_only ? -1 : control_connect(request->store, NULL);
    g_autoptr(json_object) flush = control_request("flush"), reply = NULL;
    if (fd >= 0 && control_call(fd, flush, FLUSH_WAIT_MS, &reply, NULL) == -ETIMEDOUT)
        answer_note(answer, "the daemon is stopped or still archiving, so the newest data or its lines may be missing");
    request->unwritten = json_object_get(doc_get(reply, "unwritten"));
}
