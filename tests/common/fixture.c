#include "fixture.h"

#include <criterion/hooks.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"

const char *scratch, *store;

static const char *own_scratch;
static GPtrArray *children;
static json_object *results;

/* In the runner: all temporary files go into one folder, so that a test that skips, crashes or times out leaves none.
 */
ReportHook(PRE_ALL)(struct criterion_test_set *tests) {
    (void)tests;
    g_autofree char *folder = scratch_new();
    chmod(folder, 01777);
    g_setenv("TMPDIR", own_scratch = g_intern_string(folder), TRUE);
}

ReportHook(POST_ALL)(struct criterion_global_stats *totals) {
    (void)totals;
    scratch_remove(own_scratch);
}

void fixture_setup(void) {
    g_autofree char *folder = scratch_new();
    path_use_unpacked_tools();
    scratch = own_scratch = g_intern_string(folder);
    store = path_join(scratch, "store");
    children = g_ptr_array_new_with_free_func((GDestroyNotify)child_free);
    results = json_object_new_array();
    /* Should a command ever overlook --store, it still keeps off the host's. */
    g_setenv("RINGSIDE_STORE", path_join(scratch, "default-store"), TRUE);
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_regex_match_simple("^(RINGSIDE_RUN$|GITHUB_|CI_|GIT_|BUILD_|BRANCH_NAME$|CHANGE_BRANCH$)", *name, 0, 0))
            g_unsetenv(*name);
}

void fixture_setup_live(void) {
    fixture_setup();
    need_recording();
}

void fixture_teardown(void) {
    g_ptr_array_unref(children);
    json_object_put(results);
    scratch_remove(own_scratch);
}

void need_recording(void) {
    if (geteuid() != 0)
        cr_skip_test("needs root");
    if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
        cr_skip_test("needs a kernel with BTF, for BPF");
    struct perf_event_attr attr = {
        .size = sizeof attr, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = 1};
    int fd = (int)syscall(SYS_perf_event_open, &attr, -1, sched_getcpu(), -1, 0);
    if (fd < 0)
        cr_skip_test("needs perf events for a whole CPU");
    close(fd);
}

static int allowed_cpu(int slot) {
    cpu_set_t allowed;
    cr_assert_eq(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && slot-- == 0)
            return cpu;
    return -1;
}

void need_two_cpus(void) {
    if (allowed_cpu(1) < 0)
        cr_skip_test("needs two CPUs");
}

void need_program(const char *name) {
    g_autofree char *path = g_find_program_in_path(name);
    if (!path)
        cr_skip_test("needs %s", name);
}

const char *need_public_file(const char *name) {
    const char *path = path_join(PUBLIC_FILES, name);
    if (access(path, R_OK) < 0)
        cr_skip_test("needs the public recordings");
    return path;
}

const char *cpu_name(int slot) {
    return text_of("%d", allowed_cpu(slot));
}

const char *text_of(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_intern_string(text);
}

const char *epoch_time(int64_t wall_ns) {
    return text_of("@%" PRId64 ".%09" PRId64, wall_ns / NS_PER_S, wall_ns % NS_PER_S);
}

const char *write_file(const char *name, const char *contents) {
    const char *path = path_join(scratch, name);
    cr_assert(g_file_set_contents(path, contents, -1, NULL), "cannot write %s", path);
    return path;
}

const char *read_file(const char *path) {
    g_autofree char *contents = NULL;
    cr_assert(g_file_get_contents(path, &contents, NULL, NULL), "cannot read %s", path);
    return g_intern_string(contents);
}

struct child *own(struct child *process) {
    cr_assert_not_null(process, "a program did not start");
    g_ptr_array_add(children, process);
    return process;
}

struct child *succeed(struct child *process) {
    child_wait(process);
    cr_assert_eq(process->status, 0, "exit status %d: %s", process->status, process->err);
    return process;
}

struct child *start_daemon(const char *const *flags) {
    need_recording();
    /* A test's storm would exceed the default, at a moment that depends on the machine. */
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    if (!flags || !g_strv_contains(flags, "--config"))
        g_strv_builder_add_many(all, "--max-overhead", "100%", NULL);
    if (flags)
        g_strv_builder_addv(all, (const char **)flags);
    g_auto(GStrv) list = g_strv_builder_end(all);
    return own(daemon_start(store, (const char *const *)list));
}

void stop_daemon(struct child *daemon) {
    child_signal(daemon, SIGTERM);
    succeed(daemon);
}

struct child *run_workload(const char *name, const char *seconds) {
    return succeed(own(child_run(ARGS(path_workload(name), seconds))));
}

struct child *record(const char *name, const char *seconds) {
    need_recording();
    return succeed(RINGSIDE("run", "--name", name, "--", path_workload(name), seconds));
}

/* Returns whether the recording is still to be made. */
static bool enter_shared_folder(const char *key, int *ret_lock_fd) {
    scratch = path_join(g_get_tmp_dir(), key);
    store = path_join(scratch, "store");
    *ret_lock_fd = open(text_of("%s.lock", scratch), O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    cr_assert_eq(flock(*ret_lock_fd, LOCK_EX), 0);
    if (access(path_join(scratch, "stdout"), F_OK) == 0)
        return false;
    scratch_remove(scratch);
    cr_assert_eq(mkdir(scratch, 0700), 0);
    return true;
}

static struct child *recorded_output(void) {
    static struct child recorded = {.has_ended = true};
    recorded.out = (char *)read_file(path_join(scratch, "stdout"));
    return &recorded;
}

struct child *record_once(const char *key, struct child *(*make)(void)) {
    auto_fd int lock_fd = -1;
    if (enter_shared_folder(key, &lock_fd))
        write_file("stdout", make()->out);
    return recorded_output();
}

struct child *record_workload_once(const char *name, const char *seconds) {
    auto_fd int lock_fd = -1;
    if (enter_shared_folder(text_of("%s-%s", name, seconds), &lock_fd))
        write_file("stdout", record(name, seconds)->out);
    return recorded_output();
}

json_object *query(const char *const *args) {
    json_object *result = query_json(store, args);
    g_autofree char *command = g_strjoinv(" ", (char **)args);
    cr_assert_not_null(result, "'ringside %s' failed", command);
    json_object_array_add(results, result);
    cr_assert(json_object_is_type(json_member(result, "rows"), json_type_array), "'ringside %s' gave no rows", command);
    return result;
}

json_object *gaps_of(json_object *result) {
    return json_member(json_member(result, "quality"), "gaps");
}

json_object *parsed(const char *text) {
    json_object *document = json_parse(text);
    cr_assert_not_null(document, "not JSON: %.500s", text);
    json_object_array_add(results, document);
    return document;
}

json_object *row_where(json_object *rows, const char *key, const char *value) {
    json_object *row = json_find(rows, key, value);
    cr_assert_not_null(row, "no row has %s '%s' in %.1500s", key, value, json_object_to_json_string(rows));
    return row;
}

size_t count_where(json_object *rows, const char *key, const char *value) {
    size_t count = 0;
    FOR_EACH_ROW(row, rows) {
        count += g_str_equal(json_text(row, key), value);
    }
    return count;
}

int64_t samples_like(json_object *rows, json_object *row, const char *key) {
    int64_t samples = 0;
    FOR_EACH_ROW(other, rows) {
        samples += g_str_equal(json_text(other, key), json_text(row, key)) ? json_int(other, "samples") : 0;
    }
    return samples;
}

static void read_numbers(const struct child *workload, const char *label, size_t count, int64_t *ret_numbers) {
    char *at = strstr(workload->out, label);
    cr_assert_not_null(at, "no '%s' in: %s", label, workload->out);
    at += strlen(label);
    for (size_t i = 0; i < count; i++)
        ret_numbers[i] = g_ascii_strtoll(at, &at, 10);
}

int64_t printed_number(const struct child *workload, const char *label) {
    int64_t number = 0;
    read_numbers(workload, label, 1, &number);
    return number;
}

int64_t cpu_ns_of(const struct child *process) {
    const struct rusage *usage = &process->usage;
    return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * NS_PER_S +
           (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * NS_PER_US;
}

int64_t bytes_read(void) {
    return g_ascii_strtoll(read_file("/proc/self/io") + strlen("rchar:"), NULL, 10);
}

struct thread_truth thread_truth(const struct child *switcher, const char *name) {
    int64_t numbers[5];
    read_numbers(switcher, name, G_N_ELEMENTS(numbers), numbers);
    return (struct thread_truth){numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]};
}

void expect_near(const char *what, int64_t value, int64_t truth, double share, int64_t slack) {
    int64_t allowed = MAX(slack, (int64_t)((double)truth * share));
    cr_expect_leq(ABS(value - truth), allowed, "%s: %" PRId64 " is not within %" PRId64 " of %" PRId64, what, value,
                  allowed, truth);
}

void expect_refusal(const struct child *process, int status, const char *words) {
    const char *newline = strchr(process->err, '\n');
    cr_expect_eq(process->status, status, "exit status %d, not %d: %s", process->status, status, process->err);
    cr_expect(newline && !newline[1], "not one line: %s", process->err);
    cr_expect_not_null(strstr(process->err, words), "no '%s' in: %s", words, process->err);
    cr_expect_str_empty(process->out, "printed on refusing '%s': %.300s", words, process->out);
}

int64_t lost_to(json_object *row, const char *key, const char *value) {
    int64_t ns = 0;
    FOR_EACH_ROW(cause, json_member(row, "causes")) {
        ns += g_str_equal(json_text(cause, key), value) ? json_int(cause, "lost_ns") : 0;
    }
    return ns;
}
