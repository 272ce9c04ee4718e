/* The table of commands. */
#pragma once

#include "cli/common/command.h"

extern const struct command run_command, runs_command, status_command, top_command, annotate_command, stat_command,
    sched_command, explain_command, waits_command, contention_command, events_command, import_command, check_command,
    start_command, stop_command, mark_command, compare_command, save_command, export_command, serve_command,
    selftest_command, trend_command, anomalies_command, keep_command, forget_command, compact_command;

/* In the order of the help, ending with NULL. */
extern const struct command *const command_table[];

/* NULL if there is none. */
const struct command *command_named(const char *name);
