#include "cli/commands/commands.h"

const struct command *const command_table[] = {&run_command,      &start_command,  &stop_command,
                                               &mark_command,     &runs_command,   &keep_command,
                                               &forget_command,   &status_command, &top_command,
                                               &annotate_command, &stat_command,   &sched_command,
                                               &explain_command,  &waits_command,  &contention_command,
                                               &compare_command,  &trend_command,  &anomalies_command,
                                               &events_command,   &save_command,   &export_command,
                                               &import_command,   &check_command,  &compact_command,
                                               &selftest_command, &serve_command,  NULL};

const struct command *command_named(const char *name) {
    for (size_t i = 0; command_table[i]; i++)
        if (g_str_equal(name, command_table[i]->name))
            return command_table[i];
    return NULL;
}
