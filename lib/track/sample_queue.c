#include "track/sample_queue.h"

#include <sys/prctl.h>

/* About half a millisecond of work. */
enum {
    BATCH_SAMPLES = 192
};

/* A sample, or without a task a loss. */
struct job {
    struct queued_sample sample;
    struct task_snapshot *task;
    struct address_space *space;
    struct {
        enum lost_kind kind;
        uint64_t count;
        int64_t start_ns, end_ns;
    } loss;
};

struct batch {
    unsigned count;
    struct job jobs[BATCH_SAMPLES];
};

struct worker {
    struct sample_context context;
    GThreadPool *thread;
    GAsyncQueue *done;
    struct batch *filling; /* or NULL */
};

struct sample_queue {
    struct worker workers[SAMPLE_THREADS_MAX];
    unsigned threads, submitted; /* the latter are the batches that have not come back */
    GAsyncQueue *done;
};

static void store(const struct sample_context *context, struct sampled_task task, const struct queued_sample *sample) {
    if (sample_store(context, &sample->config, &task, &sample->record, sample->cpu->rings[RING_SAMPLES]) ==
            UNWIND_PAST_COPY &&
        sample->truncated)
        *sample->truncated += span_left(&sample->record.sample.stack) == sample->stack_bytes;
    g_free((void *)sample->config.capture.at);
}

/* The kernel wrote these bytes on another CPU. */
static inline __attribute__((always_inline)) void prefetch_sample(const struct job *job) {
    const struct perf_sample *sample = &job->sample.record.sample;
    for (size_t at = 0; at < span_left(&sample->registers); at += 64)
        __builtin_prefetch(sample->registers.at + at);
    for (size_t at = 0; at < MIN(span_left(&sample->stack), 512); at += 64)
        __builtin_prefetch(sample->stack.at + at);
}

static void store_batch(void *pointer, void *context) {
    struct batch *batch = pointer;
    const struct worker *worker = context;
    prctl(PR_SET_NAME, "samples");
    for (const struct job *job = batch->jobs, *end = job + batch->count; job < end; job++) {
        prefetch_sample(MIN(job + 1, end - 1));
        if (job->task)
            store(&worker->context, (struct sampled_task){&job->task->info, job->space, &job->task->thread_pointer},
                  &job->sample);
        else
            ring_writer_add_loss(job->sample.cpu->rings[RING_SAMPLES], job->loss.kind, job->loss.count,
                                 job->loss.start_ns, job->loss.end_ns);
        if (job->sample.release.tail)
            __atomic_store_n(job->sample.release.tail, job->sample.release.position, __ATOMIC_RELEASE);
    }
    g_async_queue_push(worker->done, batch);
}

struct sample_queue *sample_queue_new(const struct sample_context *context, unsigned threads) {
    struct sample_queue *queue = g_new(struct sample_queue, 1);
    *queue = (struct sample_queue){{{*context}}, threads, .done = g_async_queue_new()};
    for (unsigned i = 0; i < threads; i++) {
        struct worker *worker = &queue->workers[i];
        *worker = (struct worker){*context, g_thread_pool_new(store_batch, worker, 1, TRUE, NULL), queue->done};
        worker->context.thread = i;
    }
    return queue;
}

void sample_queue_free(struct sample_queue *queue) {
    if (!queue)
        return;
    sample_queue_finish(queue);
    for (unsigned i = 0; i < queue->threads; i++)
        g_thread_pool_free(queue->workers[i].thread, FALSE, TRUE);
    g_async_queue_unref(queue->done);
    g_free(queue);
}

bool sample_queue_is_deferred(const struct sample_queue *queue) {
    return queue->threads;
}

/* Empties a batch that has come back, which may be NULL, and returns it. */
static struct batch *take_back(struct sample_queue *queue, struct batch *batch) {
    if (!batch)
        return NULL;
    queue->submitted--;
    for (unsigned i = 0; i < batch->count; i++) {
        task_snapshot_release(batch->jobs[i].task);
        address_space_free(batch->jobs[i].space);
    }
    return batch;
}

static void submit(struct sample_queue *queue, struct worker *worker) {
    queue->submitted++;
    g_thread_pool_push(worker->thread, g_steal_pointer(&worker->filling), NULL);
}

static struct job *append(struct sample_queue *queue, uint32_t cpu) {
    struct worker *worker = &queue->workers[sample_group_of(cpu, queue->threads)];
    if (worker->filling && worker->filling->count == BATCH_SAMPLES)
        submit(queue, worker);
    if (!worker->filling) {
        worker->filling = take_back(queue, g_async_queue_try_pop(queue->done)) ?: g_new(struct batch, 1);
        worker->filling->count = 0;
    }
    return &worker->filling->jobs[worker->filling->count++];
}

void sample_queue_add(struct sample_queue *queue, struct task *task, const struct queued_sample *sample) {
    if (queue->threads)
        *append(queue, sample->cpu->cpu) =
            (struct job){*sample, task_snapshot_acquire(task), address_space_acquire(task->process->space)};
    else
        store(&queue->workers[0].context, sampled_task_of(task), sample);
}

void sample_queue_add_loss(struct sample_queue *queue, struct cpu_state *cpu, enum lost_kind kind, uint64_t count,
                           int64_t start_ns, int64_t end_ns) {
    if (queue->threads)
        *append(queue, cpu->cpu) = (struct job){.sample.cpu = cpu, .loss = {kind, count, start_ns, end_ns}};
    else
        ring_writer_add_loss(cpu->rings[RING_SAMPLES], kind, count, start_ns, end_ns);
}

void sample_queue_finish(struct sample_queue *queue) {
    for (unsigned i = 0; i < queue->threads; i++)
        if (queue->workers[i].filling)
            submit(queue, &queue->workers[i]);
    while (queue->submitted)
        g_free(take_back(queue, g_async_queue_pop(queue->done)));
}
