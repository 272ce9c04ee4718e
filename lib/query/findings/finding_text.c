#include "query/findings/finding_text.h"

#include <inttypes.h>
#include <math.h>

#include "base/units.h"
#include "query/plan/marks.h"
#include "query/sched/offcpu_stacks.h"

/* In a phrase, the item's detail stands between `before` and `after`. Without a detail, `otherwise` does. */
static const struct {
    const char *name, *query, *before, *otherwise, *after;
} words[FINDING_KIND_COUNT] = {
    [CAUSE_PREEMPTED] = {NULL, "sched --all-tasks", "waiting for a CPU that ", "a task in another namespace", " had"},
    [CAUSE_INTERRUPT] = {NULL, "sched --by cpu", "in interrupts (", "unnamed", ")"},
    [CAUSE_STEAL] = {NULL, "sched --by cpu", "stolen by the hypervisor"},
    [CAUSE_THROTTLED] = {NULL, "sched", "throttled by its cgroup's CPU quota"},
    [CAUSE_RINGSIDE] = {NULL, "sched --all-tasks", "in ringside's recording"},
    [CAUSE_LATE_WAKEUP] = {NULL, "sched --histogram", "waiting for an idle CPU that woke late"},
    [CAUSE_GC] = {NULL, "stat", "stopped for garbage collection (", "of no known cause", ")"},
    [CAUSE_SAFEPOINT] = {NULL, "stat", "stopped at safepoints (", "of no known cause", ")"},
    [CAUSE_COMPILER] = {NULL, "stat", "in the JIT compiler"},
    [CAUSE_CLASS_LOADER] = {NULL, "stat", "loading classes"},
    [CAUSE_SHARED_CACHE] = {NULL, "top --all-tasks --by process", "running the same code more slowly while ", "a task",
                            " was busy on another CPU, a suspect for the shared cache or memory"},
    [FINDING_CODE] = {"code", "top --own-code", "running"},
    [FINDING_LOCK] = {"lock", "waits", "waiting for a lock"},
    [FINDING_FAULTS] = {"page faults", "top --own-code --by line", "in page faults"},
    [FINDING_DISK] = {"disk", "waits", "waiting for the disk (", "I/O", ")"},
    [FINDING_SWAP] = {"swap", "waits", "reading memory back from swap"},
    [FINDING_COMPACTION] = {"compaction", "top", "compacting memory"},
    [FINDING_RECLAIM] = {"reclaim", "top", "reclaiming memory, of which the host was short"},
    [FINDING_MEMORY_LIMIT] = {"memory limit", "top", "reclaiming and reloading memory at its cgroup's limit"},
    [FINDING_CONTENTION] = {"contention", "contention", "stalled by ", "a cache line", ""},
    [FINDING_WAIT] = {"wait", "waits", "blocked (", "no stack was sampled", ")"},
    [FINDING_SLEEP] = {"sleep", "waits", "asleep"},
};

/* A client that waits for a server takes the kind of what held the server up. */
const char *finding_kind_name(const struct finding *finding) {
    const struct time_item *item = &finding->item;
    unsigned kind = item->kind == FINDING_WAIT && item->chain_kind && (double)item->max_ns >= finding->lost_ns / 2
                        ? item->chain_kind
                        : item->kind;
    return words[kind].name ?: cause_kind_name((enum cause_kind)kind);
}

const char *finding_function(const struct finding *finding) {
    return finding->item.kind >= FINDING_CODE && !finding->is_uniform ? finding->item.subject : NULL;
}

char *finding_phrase(const struct finding *finding) {
    const struct time_item *item = &finding->item;
    if (finding->is_uniform)
        return g_strdup("running all of its code for longer: it did more work, or the CPU was slower");
    GString *text = g_string_new(words[item->kind].before);
    if (words[item->kind].after)
        g_string_append_printf(text, "%s%s", item->detail ?: words[item->kind].otherwise, words[item->kind].after);
    else if (item->kind == FINDING_LOCK && item->detail)
        g_string_append_printf(text, " (%s)", item->detail);
    if (finding_function(finding))
        g_string_append_printf(text, item->kind == FINDING_CODE ? " %s" : ", in %s", item->subject);
    g_autofree char *file = item->file ? g_path_get_basename(item->file) : NULL;
    if (file)
        g_string_append_printf(text, " (%s:%u)", file, item->line);
    if (item->kind == FINDING_CODE && item->kernel_ns > item->ns / 2)
        g_string_append(text, ", mostly in the kernel");
    return g_string_free(text, FALSE);
}

char *finding_text(const struct finding *finding, enum baseline baseline, int64_t start_ns) {
    static const char *const baselines[] = {"", "than usual ", "than earlier runs ", "than just before "};
    const struct time_item *item = &finding->item;
    g_autofree char *lost = format_duration(llround(finding->lost_ns)), *phrase = finding_phrase(finding),
                    *when = format_duration(item->time_ns - start_ns), *longest = format_duration(item->max_ns);
    GString *text = g_string_new(finding->iteration ? NULL : "It");
    if (finding->iteration)
        g_string_printf(text, "Iteration %u, at +%s,", finding->iteration, when);
    g_string_append_printf(text, " spent %s %s%s%s", lost, finding->usual_ns < 0 ? "" : "more ",
                           finding->usual_ns < 0 ? "" : baselines[finding->iteration ? BASELINE_ITERATIONS : baseline],
                           phrase);
    if (item->max_ns >= LONG_WAIT_NS) {
        g_string_append_printf(text, "; the longest %s was %s", item->kind < FINDING_CODE ? "pause" : "wait", longest);
        if (!finding->iteration && !item->lacks_time)
            g_string_append_printf(text, ", at +%s", when);
        if (item->chain)
            g_string_append_printf(text, "%s %s", item->kind == FINDING_LOCK ? ", for the lock" : ",", item->chain);
    }
    if (item->kind == CAUSE_SHARED_CACHE)
        g_string_append(text, finding->confidence == CONFIDENCE_LIKELY
                                  ? "; that is likely, since it was slow whenever that ran and never otherwise"
                                  : "; that is only possible, since it may be a coincidence");
    else if (item->kind == FINDING_CODE && finding->confidence == CONFIDENCE_POSSIBLE && !finding->is_uniform)
        g_string_append(text, "; it did more work there, or the CPU was slower");
    else if (item->kind == CAUSE_COMPILER && finding->confidence == CONFIDENCE_POSSIBLE)
        g_string_append(text, "; that work runs beside the program, and need not have delayed it");
    else if (item->kind > FINDING_CODE && finding->confidence == CONFIDENCE_POSSIBLE)
        g_string_append(text,
                        "; that may be only an effect, since an idle thread waits for as long as the others take");
    return g_string_free(g_string_append_c(text, '.'), FALSE);
}

static void append_flag(GString *command, const char *name, const char *value) {
    g_autofree char *quoted = value ? g_shell_quote(value) : NULL;
    if (value)
        g_string_append_printf(command, " --%s %s", name, quoted);
}

char *finding_command(const struct finding *finding, const struct request *request,
                      const struct explanation *explanation) {
    static const char *const flags[] = {"phase", "cpu", "only-threads", "pid", "comm", "cgroup"};
    const struct query_plan *plan = explanation->plan;
    const char *query = words[finding->item.kind].query;
    GString *command = g_string_new("ringside ");
    g_string_append(command, query);
    if (plan->run)
        g_string_append_printf(command, " --run %u", plan->run->id);
    if (finding->iteration)
        g_string_append_printf(command, " --iteration %u", finding->iteration);
    /* Unlike `explain`, most commands leave out a harness's warm-up. */
    if (plan->run && !request->selection.phase && marks_have_benchmarks(doc_get(plan->run->doc, "iterations")))
        g_string_append(command, " --whole-run");
    if (!plan->run || request->selection.since_ns != INT64_MIN || request->selection.until_ns != INT64_MAX)
        g_string_append_printf(command, " --since @%.3f --until @%.3f", (double)plan->start_ns / 1e9,
                               (double)plan->end_ns / 1e9);
    bool is_of_others = strstr(query, "--all-tasks") || strstr(query, "--by cpu");
    for (size_t i = 0; i < (is_of_others ? 2 : G_N_ELEMENTS(flags)); i++)
        append_flag(command, flags[i], i ? selection_flag(&request->selection, flags[i]) : request->selection.phase);
    if (explanation->subject && !is_of_others)
        g_string_append_printf(command, " --pid %u", explanation->subject->ids[0]);
    append_flag(command, "store", g_str_equal(request->store, STORE_SYSTEM_PATH) ? NULL : request->store);
    return g_string_free(command, FALSE);
}
