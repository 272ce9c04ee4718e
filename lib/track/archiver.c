#include "track/archiver.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "track/archive_job.h"
#include "track/inversion_guard.h"
#include "track/jit_watcher.h"

/* Reading the symbols of a file up to this size takes a few milliseconds. */
#define SMALL_FILE_SIZE (8 * MIB)

/* Jobs pile up behind a slow disk or a run. Once their in-memory copies reach this size, new jobs read the binary
 * itself. From half of QUEUED_JOBS_MAX, debug info and code are skipped; at the maximum, symbols are too. A binary is
 * requested again for each generation that refers to it. */
#define QUEUED_COPIES_MAX (16 * MIB)
enum {
    QUEUED_JOBS_MAX = 2048
};

/* How long a worker keeps normal priority after a client last waited for its job. */
#define AWAITED_NS (100 * NS_PER_MS)

/* Each queue has its own worker, so that no job waits behind a much longer or less urgent one. */
enum queue {
    QUEUE_SMALL_SYMBOLS,
    QUEUE_FOR_RUN,
    QUEUE_SYMBOLS,
    QUEUE_DEBUG_AND_CODE,
    QUEUE_COUNT
};

_Static_assert((int)QUEUE_COUNT <= INVERSION_GUARD_SLOTS, "each worker has a slot");

struct job {
    struct archive_job work;
    uint64_t size, copied_bytes; /* the file's size, and the memory that its copy takes */

    /* Under the mutex. */
    enum archive_need need;
    bool has_symbols;
    bool is_released;      /* its run has ended, so it does not pause for other runs */
    struct worker *worker; /* NULL while it is queued */
};

/* All but `thread` are under the mutex. */
struct worker {
    struct archiver *archiver;
    GThread *thread;
    GCond changed;
    pid_t tid;
    clockid_t clock; /* valid once `tid` is set */
    struct job *job;
    bool is_paused;
    enum thread_priority priority;
    int64_t awaited_until_ns;
};

struct archiver {
    const struct store *store;
    struct retention *retention;
    struct jit_watcher *jits;
    struct inversion_guard *guard; /* NULL if we may not raise thread priorities */
    enum archive_code code;
    bool is_in_background;
    struct worker workers[QUEUE_COUNT];
    GMutex mutex;
    bool has_run, is_ending;
    uint64_t copied_bytes;
    GHashTable *jobs; /* by key: all that are queued or running */
};

#define HOLD_LOCK(archiver) G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&(archiver)->mutex)

#define FOR_EACH_JOB(each, archiver)                       \
    GHashTableIter all_##each;                             \
    g_hash_table_iter_init(&all_##each, (archiver)->jobs); \
    for (struct job * (each) = NULL; g_hash_table_iter_next(&all_##each, NULL, (void **)&(each));)

static void job_free(struct job *job) {
    archive_job_clear(&job->work);
    g_free(job);
}

static enum queue queue_of(const struct job *job) {
    if (!job->has_symbols && job->size <= SMALL_FILE_SIZE)
        return QUEUE_SMALL_SYMBOLS;
    return job->need == NEED_DETAILS_FOR_RUN ? QUEUE_FOR_RUN : job->has_symbols ? QUEUE_DEBUG_AND_CODE : QUEUE_SYMBOLS;
}

static bool has_queued(const struct archiver *archiver, unsigned jobs) {
    return archiver->is_in_background && g_hash_table_size(archiver->jobs) >= jobs;
}

/* A waiting job holds open files, and perhaps a copy in memory. Under pressure, small jobs proceed during a run. */
static bool may_run(const struct archiver *archiver, const struct job *job) {
    bool is_under_pressure =
        has_queued(archiver, QUEUED_JOBS_MAX / 4) || archiver->copied_bytes > QUEUED_COPIES_MAX / 2;
    return !archiver->has_run || job->is_released ||
           (job->size <= SMALL_FILE_SIZE && (!job->has_symbols || is_under_pressure));
}

static bool is_more_urgent(const struct job *a, const struct job *b) {
    return a->has_symbols != b->has_symbols ? b->has_symbols : a->size < b->size;
}

static struct job *next_job(const struct archiver *archiver, enum queue queue) {
    struct job *chosen = NULL;
    FOR_EACH_JOB(job, archiver)
    if (!job->worker && queue_of(job) == queue && may_run(archiver, job) && (!chosen || is_more_urgent(job, chosen)))
        chosen = job;
    return chosen;
}

static void wake_for(struct archiver *archiver, const struct job *job) {
    if (may_run(archiver, job))
        g_cond_signal(&(job->worker ?: &archiver->workers[queue_of(job)])->changed);
}

static void wake_all(struct archiver *archiver) {
    for (enum queue queue = 0; queue < QUEUE_COUNT; queue++)
        g_cond_signal(&archiver->workers[queue].changed);
}

/* A busy host starves SCHED_IDLE threads, so without the guard only optional work runs at that priority. With the
 * guard, a sleeping worker has the main loop's priority, since it takes the mutex as soon as it wakes. */
static void update_priority(struct worker *worker) {
    const struct archiver *archiver = worker->archiver;
    enum queue queue = (enum queue)(worker - archiver->workers);
    bool is_working = worker->job && !worker->is_paused;
    bool is_idle = archiver->is_in_background && !archiver->is_ending && clock_now_ns() >= worker->awaited_until_ns &&
                   (archiver->guard ? queue != QUEUE_SMALL_SYMBOLS : queue == QUEUE_DEBUG_AND_CODE);
    enum thread_priority priority = archiver->guard && !is_working ? PRIORITY_MAIN_LOOP
                                    : is_idle                      ? PRIORITY_IDLE
                                                                   : PRIORITY_NORMAL;
    if (!worker->tid || priority == worker->priority)
        return;
    worker->priority = priority;
    if (archiver->guard)
        inversion_guard_set(archiver->guard, queue, worker->tid, priority);
    else
        sched_setscheduler(worker->tid, is_idle ? SCHED_IDLE : SCHED_OTHER, &(struct sched_param){0});
}

static void pause_for_runs(void *context) {
    struct worker *worker = context;
    HOLD_LOCK(worker->archiver);
    while ((worker->is_paused = !may_run(worker->archiver, worker->job))) {
        update_priority(worker);
        g_cond_wait(&worker->changed, &worker->archiver->mutex);
    }
    update_priority(worker);
}

/* Waits for a job. NULL at shutdown. */
static struct job *take_job(struct worker *worker) {
    struct archiver *archiver = worker->archiver;
    HOLD_LOCK(archiver);
    worker->tid = gettid();
    pthread_getcpuclockid(pthread_self(), &worker->clock);
    for (;; g_cond_wait(&worker->changed, &archiver->mutex)) {
        worker->job = next_job(archiver, (enum queue)(worker - archiver->workers));
        update_priority(worker);
        if (worker->job) {
            worker->job->work.context = worker->job->worker = worker;
            return worker->job;
        }
        if (archiver->is_ending && !g_hash_table_size(archiver->jobs))
            return NULL;
    }
}

/* Returns whether the job is finished. */
static bool finish_stage(struct worker *worker, struct job *job) {
    struct archiver *archiver = worker->archiver;
    HOLD_LOCK(archiver);
    bool is_finished = job->has_symbols || job->need == NEED_SYMBOLS ||
                       (job->need == NEED_DETAILS && has_queued(archiver, QUEUED_JOBS_MAX / 2));
    worker->job = NULL;
    job->worker = NULL;
    job->has_symbols = true;
    job->is_released &= job->need == NEED_DETAILS_FOR_RUN;
    if (is_finished) {
        archiver->copied_bytes -= job->copied_bytes;
        g_hash_table_remove(archiver->jobs, job->work.key);
    } else {
        wake_for(archiver, job);
    }
    if (archiver->is_ending)
        wake_all(archiver);
    return is_finished;
}

static void *run_worker(void *context) {
    struct worker *worker = context;
    /* The daemon's own high priority is for recording. */
    if (getpriority(PRIO_PROCESS, 0) < 0)
        setpriority(PRIO_PROCESS, 0, 0);
    for (struct job *job; (job = take_job(worker));) {
        if (job->has_symbols) {
            archive_job_write_debug_and_code(&job->work);
            archive_job_close(&job->work);
        } else {
            archive_job_write_symbols(&job->work);
        }
        if (finish_stage(worker, job))
            job_free(job);
    }
    return NULL;
}

static int choose_contents(const struct archiver *archiver, struct binary *binary) {
    if (archiver->copied_bytes + (uint64_t)binary->file.status.st_size <= QUEUED_COPIES_MAX)
        return binary_contents(binary);
    return binary_is_unchanged(binary) ? binary->file.fd : -1;
}

static bool keeps_code_of(const struct archiver *archiver, const struct binary *binary) {
    return binary->file.is_public || archiver->code == ARCHIVE_ALL_CODE ||
           (archiver->code == ARCHIVE_READABLE_CODE && binary->file.status.st_mode & S_IROTH);
}

static bool is_archived(const struct archiver *archiver, const char *key, enum archive_need need, bool keeps_code) {
    return retention_has_object(archiver->retention, key, OBJECT_SYMBOLS) &&
           (need == NEED_SYMBOLS || (retention_has_object(archiver->retention, key, OBJECT_DEBUG) &&
                                     (!keeps_code || retention_has_object(archiver->retention, key, OBJECT_CODE))));
}

static void add_job(struct archiver *archiver, const char *key, struct binary *binary, enum archive_need need) {
    bool keeps_code = binary && keeps_code_of(archiver, binary);
    HOLD_LOCK(archiver);
    struct job *job = g_hash_table_lookup(archiver->jobs, key);
    if (job) {
        job->need = MAX(job->need, need);
        wake_for(archiver, job);
    }
    if (job || has_queued(archiver, QUEUED_JOBS_MAX) || is_archived(archiver, key, need, keeps_code))
        return;
    job = g_new(struct job, 1);
    *job = (struct job){{archiver->store, archiver->retention, g_strdup(key), .fd = -1, .root_fd = -1,
                         .keeps_code = keeps_code, .pause = pause_for_runs},
                        .need = need};
    int contents = binary ? choose_contents(archiver, binary) : -1;
    if (binary && !archive_job_attach(&job->work, binary, contents)) {
        job_free(job);
        return;
    }
    job->size = binary ? (uint64_t)binary->file.status.st_size : 0;
    archiver->copied_bytes += job->copied_bytes = binary && contents == binary->file.copy_fd ? job->size : 0;
    g_hash_table_insert(archiver->jobs, job->work.key, job);
    wake_for(archiver, job);
}

void archiver_add_binary(struct archiver *archiver, struct binary *binary, enum archive_need need) {
    HOLD_CODE_LOCK;
    retention_refer(archiver->retention, binary->module.object);
    add_job(archiver, binary->module.object, binary, need);
}

void archiver_add_kernel(struct archiver *archiver, const char *key) {
    add_job(archiver, key, NULL, NEED_SYMBOLS);
}

struct jit_watcher *archiver_jits(const struct archiver *archiver) {
    return archiver->jits;
}

void archiver_begin_run(struct archiver *archiver) {
    HOLD_LOCK(archiver);
    archiver->has_run = true;
    FOR_EACH_JOB(job, archiver)
    job->is_released = false;
    for (struct worker *worker = archiver->workers; worker < archiver->workers + QUEUE_COUNT; worker++) {
        worker->awaited_until_ns = 0;
        update_priority(worker);
    }
}

void archiver_end_run(struct archiver *archiver, bool has_other_run) {
    HOLD_LOCK(archiver);
    archiver->has_run = has_other_run;
    FOR_EACH_JOB(job, archiver)
    job->is_released = job->need == NEED_DETAILS_FOR_RUN || !job->has_symbols;
    wake_all(archiver);
}

/* Whether the job should run at normal priority while a client waits for it. */
static bool is_urgent(const struct archiver *archiver, const struct job *job, enum archive_need least) {
    return !job->has_symbols || (!archiver->has_run && (least == NEED_DETAILS_FOR_RUN || job->size <= SMALL_FILE_SIZE));
}

bool archiver_await(struct archiver *archiver, enum archive_need least) {
    HOLD_LOCK(archiver);
    bool is_done = jit_watcher_is_flushed(archiver->jits);
    FOR_EACH_JOB(job, archiver) {
        if (!may_run(archiver, job)) {
            is_done &= !job->worker || job->worker->is_paused;
            continue;
        }
        struct worker *worker = job->worker ?: &archiver->workers[queue_of(job)];
        bool is_behind_paused_job = worker->job && !may_run(archiver, worker->job);
        if ((job->has_symbols && job->need < least) || is_behind_paused_job)
            continue;
        is_done = false;
        if (is_urgent(archiver, job, least) && (job->worker || !worker->job)) {
            worker->awaited_until_ns = clock_now_ns() + AWAITED_NS;
            update_priority(worker);
        }
    }
    return is_done;
}

bool archiver_is_working(struct archiver *archiver) {
    HOLD_LOCK(archiver);
    for (const struct worker *worker = archiver->workers; worker < archiver->workers + QUEUE_COUNT; worker++)
        if (worker->job && !worker->is_paused)
            return true;
    return false;
}

int64_t archiver_cpu_ns(struct archiver *archiver) {
    HOLD_LOCK(archiver);
    int64_t ns = 0;
    for (const struct worker *worker = archiver->workers; worker < archiver->workers + QUEUE_COUNT; worker++)
        ns += worker->tid ? clock_read_ns(worker->clock) : 0;
    return ns;
}

/* Whether anybody but the store's owner and root can read the store. */
static bool is_shared(const struct store *store) {
    struct stat status;
    return fstat(store->fd, &status) < 0 || status.st_uid != geteuid() ||
           (status.st_mode & S_IXGRP && status.st_gid != 0);
}

void archiver_limit_code(struct archiver *archiver, enum archive_code code) {
    archiver->code = code;
}

void archiver_work_in_background(struct archiver *archiver) {
    HOLD_LOCK(archiver);
    archiver->is_in_background = true;
    archiver->guard = getpriority(PRIO_PROCESS, 0) < 0 ? inversion_guard_new() : NULL;
    for (enum queue queue = 0; queue < QUEUE_COUNT; queue++)
        update_priority(&archiver->workers[queue]);
}

struct archiver *archiver_new(const struct store *store, struct retention *retention) {
    struct archiver *archiver = g_new(struct archiver, 1);
    *archiver = (struct archiver){.store = store,
                                  .retention = retention,
                                  .jits = jit_watcher_new(store, retention),
                                  .code = is_shared(store) ? ARCHIVE_READABLE_CODE : ARCHIVE_ALL_CODE,
                                  .jobs = g_hash_table_new(g_str_hash, g_str_equal)};
    g_mutex_init(&archiver->mutex);
    for (struct worker *worker = archiver->workers; worker < archiver->workers + QUEUE_COUNT; worker++) {
        worker->archiver = archiver;
        g_cond_init(&worker->changed);
        worker->thread = g_thread_new("archive", run_worker, worker);
    }
    return archiver;
}

void archiver_free(struct archiver *archiver) {
    if (!archiver)
        return;
    g_mutex_lock(&archiver->mutex);
    archiver->has_run = false;
    archiver->is_ending = true;
    for (enum queue queue = 0; queue < QUEUE_COUNT; queue++)
        update_priority(&archiver->workers[queue]);
    wake_all(archiver);
    g_mutex_unlock(&archiver->mutex);
    jit_watcher_free(archiver->jits);
    for (enum queue queue = 0; queue < QUEUE_COUNT; queue++)
        g_thread_join(archiver->workers[queue].thread);
    for (enum queue queue = 0; queue < QUEUE_COUNT; queue++)
        g_cond_clear(&archiver->workers[queue].changed);
    inversion_guard_free(archiver->guard);
    g_hash_table_unref(archiver->jobs);
    g_mutex_clear(&archiver->mutex);
    g_free(archiver);
}
