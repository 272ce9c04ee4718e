/* What a store holds, as the writer takes it and the reader gives it back: records, and the dictionary entries
 * that they point to. Every number in an enum here is part of the format in docs/internals/format.md. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum ring_kind {
    RING_SAMPLES,
    RING_SCHED,
    RING_SUMMARY,
    RING_COUNT
};

enum entry_kind {
    ENTRY_TASK,
    ENTRY_MODULE,
    ENTRY_REGION,
    ENTRY_EVENT,
    ENTRY_KIND_COUNT
};

/* The head of each dictionary entry. Entries never change: a task that is renamed gets a new one. */
struct entry {
    uint64_t id;  /* when writing, the hash from entry_hash; when reading, the id in the segment */
    bool missing; /* the entry's block was damaged, and all its fields are empty */
};

enum {
    TASK_RUNS_MAX = 4
};

/* A thread during a time in which nothing about it changed. The idle task is NULL. */
struct task_info {
    struct entry entry;
    uint32_t tid, pid, ppid;
    int64_t start_ns, process_start_ns;
    int64_t image_ns;   /* when its address space began: at the process's start or its last exec */
    bool inexact_start; /* the start times came from /proc, in clock ticks */
    bool hidden;        /* outside the recorder's PID namespace: `tid` and `pid` only tell tasks apart */
    char *comm;
    char *process_comm;           /* the name of its main thread, if that is another; else NULL */
    char *cgroups;                /* its path in each hierarchy, a line each; NULL if unknown */
    uint32_t runs[TASK_RUNS_MAX]; /* the runs whose process tree it is in, then zeros */
};

enum module_kind {
    MODULE_UNKNOWN, /* no mapping was known; offsets are addresses */
    MODULE_FILE,    /* offsets are positions in the file */
    MODULE_KERNEL,  /* offsets are addresses */
    MODULE_JIT,     /* executable memory without an ELF file; offsets are addresses */
    MODULE_RUNTIME, /* Java or Python code; offsets are the numbers of places in its object */
};

/* A body of code. */
struct module {
    struct entry entry;
    uint32_t kind;
    char *path;
    char *object;   /* its key in the object archive; NULL if the file could not be opened */
    char *build_id; /* hex, or NULL */
    char *symbol;   /* if set, the module is this one function */
};

/* A writable mapping that a sampled instruction accessed. */
struct region {
    struct entry entry;
    char *name; /* a path, "[heap]", "[stack]" or "[anon]" */
    uint64_t start;
    char *shared_file;    /* for a shared mapping, the identity of its inode */
    uint64_t file_offset; /* of `start` */
    char *object;         /* the binary whose variables may lie here */
    uint64_t bias;        /* subtracted from an address, gives the address in that binary */
};

/* A perf event that is sampled or counted. */
struct event_info {
    struct entry entry;
    char *name;
    char *unsupported; /* why it cannot be counted, or NULL */
};

/* One level of a stack. For a caller, `offset` lies within the call instruction. */
struct frame {
    const struct module *module;
    uint64_t offset;
};

enum record_type {
    RECORD_LOST = 0,
    RECORD_SAMPLE = 1,
    RECORD_SWITCH = 2,
    RECORD_WAKEUP = 3,
    RECORD_RUNNING = 4,
    RECORD_OFF_CPU = 5,
    RECORD_LEFT = 6, /* a task that is off this CPU has moved to another */
    RECORD_MIGRATE = 7,
    /* Types from here on carry their length, so that a reader can skip those it does not know. */
    RECORD_ACCESS = 8,
    RECORD_LIFE = 9, /* a fork, an exec or an exit */
    RECORD_ACTIVITY = 10,
    RECORD_COUNTER = 11,
    RECORD_COST = 12,
    RECORD_INTERRUPT = 13,
    RECORD_FREQUENCY = 14,
    RECORD_TOTALS = 15,
    RECORD_RUNTIME = 16,
    RECORD_DISK = 17,
    RECORD_TYPE_COUNT,
};

enum lost_kind {
    LOST_IN_KERNEL,     /* a kernel ring was full */
    LOST_ON_DISK,       /* a block could not be written */
    LOST_TASK_EVENTS,   /* mappings, forks or names were missed, so names in this interval may be wrong */
    LOST_THROTTLED,     /* the kernel paused sampling */
    LOST_PAUSED,        /* tasks ran on a CPU whose samplers were paused because it had been idle */
    LOST_CPU_RESTARTED, /* a CPU went off line and came back, which ended its perf events */
    LOST_OVER_BUDGET,   /* scheduler events cost too much, and RECORD_TOTALS stand in for them */
    LOST_KIND_COUNT,
};

enum sample_flag {
    SAMPLE_TRUNCATED = 1 << 0,      /* the stack does not reach the thread's start */
    SAMPLE_EXAMINED = 1 << 1,       /* the timer method decoded its instruction; its accesses follow */
    SAMPLE_ADDRESS_HIDDEN = 1 << 2, /* the stalled instruction's address could not be recovered */
    SAMPLE_EVIDENCE_ONLY = 1 << 3,  /* taken for contention alone: not part of the profile */
    SAMPLE_HARDWARE = 1 << 4, /* the PMU sampled a memory operation; if it was a load or store, one access follows */
    SAMPLE_WATCHED = 1 << 5,  /* a watchpoint was hit; the access follows */
    SAMPLE_BLOCKING = 1 << 6, /* taken as the thread blocked; an access follows if that may be on a futex */
};

/* The events of a SAMPLE_BLOCKING that was taken at the end of a long wait: of the waiter, and of its waker. */
#define EVENT_RESUMING "resuming"
#define EVENT_WAKING "waking"

enum access_flag {
    ACCESS_READ = 1 << 0,
    ACCESS_WRITE = 1 << 1,
    ACCESS_ATOMIC = 1 << 2,
    ACCESS_STALLED = 1 << 3,  /* by the instruction that ends at the sampled address */
    ACCESS_HITM = 1 << 4,     /* a load that found the line modified in another CPU's cache */
    ACCESS_REMOTE = 1 << 5,   /* and that CPU was in another node or core complex */
    ACCESS_INFERRED = 1 << 6, /* its address was computed from a later read of the process's memory */
    ACCESS_PENDING = 1 << 7,  /* a store that the stalled instruction, which is locked, had to wait for */
};

/* Two more bits of an access's flags give the frame that its instruction is in; 0 is the sampled one. */
enum {
    ACCESS_DEPTH_SHIFT = 8,
    ACCESS_DEPTH_MAX = 3
};

/* The state in which a thread is switched out. */
enum task_state {
    STATE_RUNNABLE,
    STATE_SLEEPING,
    STATE_UNINTERRUPTIBLE,
    STATE_STOPPED,
    STATE_DEAD,
    STATE_PARKED,
    STATE_UNSEEN,    /* the kernel did not report the switch: it happened at some time since the last */
    STATE_THROTTLED, /* runnable, but its cgroup is out of CPU quota */
};

enum interrupt_kind {
    INTERRUPT_HARD,
    INTERRUPT_SOFT,
    INTERRUPT_OWN_SOFT, /* raised by the running task's own system call, and so part of its work */
    INTERRUPT_SAMPLER,  /* ringside's timer */
    INTERRUPT_STEAL,
    INTERRUPT_TRACING, /* an estimate of what else recording cost the running task */
};

/* Interrupts are recorded once they add up to this. */
#define INTERRUPT_RECORD_NS INT64_C(100000)

enum waker_kind {
    WAKER_NONE,
    WAKER_TASK,
    WAKER_TIMER,
    WAKER_IRQ,
    WAKER_SOFTIRQ,
    WAKER_INTERRUPT
};

/* What a runtime does besides running the program. The first two stop all its threads. */
enum runtime_work {
    RUNTIME_GC,
    RUNTIME_SAFEPOINT,
    RUNTIME_COMPILER,
    RUNTIME_CLASS_LOADER,
    RUNTIME_WORK_COUNT
};

enum disk_operation {
    DISK_READ,
    DISK_WRITE,
    DISK_FLUSH,
    DISK_OTHER,
    DISK_OPERATION_COUNT
};

enum life_kind {
    LIFE_FORK,
    LIFE_EXEC,
    LIFE_EXIT
};

struct waker {
    uint32_t kind;
    uint32_t number; /* of the interrupt or soft interrupt */
    uint32_t cpu;
    const struct task_info *task; /* for WAKER_TASK, and the task that raised a soft interrupt */
};

/* How a thread has spent the time since it last ran: first blocked, then runnable. */
struct offcpu_times {
    int64_t blocked_ns, waiting_ns;
    struct waker waker;
};

struct task_totals {
    uint64_t voluntary, involuntary, migrations;
    int64_t running_ns, waiting_ns;
};

struct record {
    enum record_type type;
    int64_t time_ns;
    int64_t duration_ns;          /* of LOST, and of the types from ACTIVITY on; it ends at `time_ns` */
    const struct task_info *task; /* the task that it is about; for SWITCH, the task that is switched out */
    union {
        struct {
            uint32_t kind;
            uint64_t count;
        } lost;
        struct {
            const struct event_info *event;
            uint32_t flags;
            uint64_t period;
            int64_t weight_ns;          /* the CPU time that it stands for */
            const struct frame *frames; /* when writing: innermost first */
            uint32_t frame_count;
            uint32_t stack; /* when reading: the innermost node */
        } sample;
        struct {
            const struct region *region;
            uint64_t offset;      /* in the region */
            uint32_t size, flags; /* the size is 0 if unknown */
            int64_t instruction;  /* where the instruction starts, relative to the sampled address */
            uint32_t field;       /* a place in the module of that frame; or 0 */
        } access;                 /* belongs to the last SAMPLE */
        struct {
            uint32_t state;
            bool voluntary;
            const struct task_info *next;
            struct offcpu_times offcpu; /* of `next` */
        } context_switch;
        struct waker wakeup;
        struct {
            bool runnable;
            struct offcpu_times offcpu;
        } off_cpu;
        struct {
            uint32_t from_cpu;
        } migrate;
        struct {
            uint32_t kind;
        } life;
        struct {
            int64_t busy_ns;
            uint64_t switches, wakeups, migrations;
        } activity;
        struct {
            const struct event_info *event;
            uint64_t value;
            int64_t enabled_ns, running_ns;
        } counter;
        struct {
            int64_t cpu_ns;
            uint64_t resident_bytes;
            int64_t kernel_ns; /* on all CPUs */
        } cost;
        struct task_totals totals; /* the rest of the duration is blocked time */
        struct {
            const struct event_info *source;
            uint32_t kind;
        } interrupt;
        struct {
            const struct event_info *cause; /* of a collection; or NULL */
            uint32_t work;
            uint64_t count;
            int64_t ns;     /* that they took, within the duration */
            int64_t ago_ns; /* the duration ended this long before `time_ns` */
        } runtime;
        struct {
            const struct event_info *device;
            uint32_t operation;
            uint64_t requests, bytes;
            int64_t ago_ns; /* as above */
        } disk;
        uint64_t frequency_hz;
    };
};

/* Names as users see and type them. An unknown value gives "unknown". */
const char *ring_kind_name(enum ring_kind ring);
const char *record_type_name(enum record_type type);
const char *task_state_name(uint32_t state);
const char *waker_kind_name(uint32_t kind);
const char *lost_kind_name(uint32_t kind);
const char *interrupt_kind_name(uint32_t kind);
const char *interrupt_name(const struct record *record);

static inline bool task_state_is_runnable(uint32_t state) {
    return state == STATE_RUNNABLE || state == STATE_THROTTLED;
}

/* Whether a task's entry was lost to damage, in this store or in the one that it was saved from. */
static inline bool task_is_unknown(const struct task_info *task) {
    return !task->tid && !task->hidden;
}

/* Whether a task belongs to a run's process tree. */
bool task_in_run(const struct task_info *task, uint32_t run);
