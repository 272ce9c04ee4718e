/* Marks for the ringside profiler: name a program's phases, count its operations and record values.
 *
 * Copy this file or include it from where it is installed; there is nothing to link. It is C99 and C++11. Outside
 * `ringside run`, a call is a load and a branch. Inside, it writes to memory shared with the recorder: only the first
 * call in each source file makes system calls, and none waits, allocates or changes errno. Any thread may call.
 * With RINGSIDE_DISABLE defined, or away from Linux with GCC or Clang, the calls compile to nothing.
 *
 * SPDX-License-Identifier: MIT */
#ifndef RINGSIDE_H
#define RINGSIDE_H

#include <stdint.h>

/* Starts a phase for the whole run, and ends the one before. NULL or "" only ends it. Names keep 63 bytes. */
static inline void ringside_phase(const char *name);

/* Counts operations as done in the current phase. */
static inline void ringside_ops(uint64_t count);

/* Adds one measurement to the series of that name. */
static inline void ringside_value(const char *name, double value);

/* Nothing below is for programs to use. */

#if defined(RINGSIDE_DISABLE) || !defined(__linux__) || !defined(__GNUC__)

static inline void ringside_phase(const char *name) {
    (void)name;
}

static inline void ringside_ops(uint64_t count) {
    (void)count;
}

static inline void ringside_value(const char *name, double value) {
    (void)name;
    (void)value;
}

#else

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __cplusplus
#define RINGSIDE_CAST_(type, value) static_cast<type>(value)
#define RINGSIDE_NULL_ nullptr
#define RINGSIDE_EXTERN_ extern "C"
#else
#define RINGSIDE_CAST_(type, value) ((type)(value))
#define RINGSIDE_NULL_ NULL
#define RINGSIDE_EXTERN_ extern
#endif

/* Strict C99 hides clock_gettime and O_CLOEXEC, and feature test macros have no effect after the first #include. */
struct ringside_time_ {
    long seconds, nanoseconds;
};
RINGSIDE_EXTERN_ int ringside_clock_(int, struct ringside_time_ *) __asm__("clock_gettime");
#define RINGSIDE_MONOTONIC_ 1
#ifdef O_CLOEXEC
#define RINGSIDE_CLOEXEC_ O_CLOEXEC
#else
#define RINGSIDE_CLOEXEC_ 0
#endif

/* This layout is compiled into programs, so it must never change under this magic number. */
#define RINGSIDE_MAGIC_ UINT64_C(0x316b72616d676e72)
#define RINGSIDE_NAMES_ 256U
#define RINGSIDE_NAME_SIZE_ 64U
#define RINGSIDE_CHANGES_ 4096U
#define RINGSIDE_LANES_ 64U
#define RINGSIDE_VALUE_LANES_ 16U
#define RINGSIDE_CELLS_ 8192U
#define RINGSIDE_PROBES_ 64U

struct ringside_change_ {
    int64_t time_ns; /* 0 until the rest is written */
    uint64_t ops;    /* operations declared for this phase at its start */
    uint64_t name;
};

/* Partial statistics of a series. A thread that finds a cell busy uses another, and the recorder merges them. */
struct ringside_cell_ {
    uint32_t key, busy;
    uint64_t count;
    double min, max, mean, squares, sum, unused;
};

/* A name is stored as its index in `names`, and 0 is none. Each thread has an index, its lane, that spreads the
 * threads' writes over different cache lines. */
struct ringside_page_ {
    uint64_t magic;
    uint32_t measuring, change_limit, phase, unused[27];
    uint64_t change_count, lost, next_lane, unused_too[13];
    uint64_t hashes[RINGSIDE_NAMES_];
    char names[RINGSIDE_NAMES_][RINGSIDE_NAME_SIZE_];
    struct ringside_change_ changes[RINGSIDE_CHANGES_];
    uint64_t ops[RINGSIDE_LANES_][RINGSIDE_NAMES_];
    struct ringside_cell_ cells[RINGSIDE_CELLS_];
};

/* The recorder seals the file's size, so the mapping stays valid even if the recorder dies. */
static __attribute__((noinline, cold, unused)) struct ringside_page_ *ringside_map_(void) {
    const int saved_errno = errno;
    const char *path = getenv("RINGSIDE_RUN") ? getenv("RINGSIDE_MARKS") : RINGSIDE_NULL_;
    const int fd = path ? open(path, O_RDWR | O_NONBLOCK | O_NOCTTY | RINGSIDE_CLOEXEC_) : -1;
    void *page = MAP_FAILED;
    uint64_t magic = 0;
    if (fd >= 0) {
        if (lseek(fd, 0, SEEK_END) >= RINGSIDE_CAST_(long, sizeof(struct ringside_page_)) &&
            lseek(fd, 0, SEEK_SET) == 0 && read(fd, &magic, sizeof magic) > 0 && magic == RINGSIDE_MAGIC_)
            page = mmap(RINGSIDE_NULL_, sizeof(struct ringside_page_), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        close(fd);
    }
    errno = saved_errno;
    return page == MAP_FAILED ? RINGSIDE_NULL_ : RINGSIDE_CAST_(struct ringside_page_ *, page);
}

/* Threads that race here each make a mapping, which is harmless. */
static inline struct ringside_page_ *ringside_attach_(void) {
    static char outside;
    static void *known;
    void *page = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (__builtin_expect(page == &outside, 1))
        return RINGSIDE_NULL_;
    if (!page) {
        page = ringside_map_();
        __atomic_store_n(&known, page ? page : &outside, __ATOMIC_RELAXED);
    }
    return RINGSIDE_CAST_(struct ringside_page_ *, page);
}

static inline uint32_t ringside_lane_(struct ringside_page_ *page) {
    static __thread uint32_t lane;
    if (!lane)
        lane =
            RINGSIDE_CAST_(uint32_t, __atomic_fetch_add(&page->next_lane, 1, __ATOMIC_RELAXED) % RINGSIDE_LANES_) + 1;
    return lane - 1;
}

static inline void ringside_lose_(struct ringside_page_ *page) {
    __atomic_fetch_add(&page->lost, 1, __ATOMIC_RELAXED);
}

/* Names are compared by their FNV-1a hashes, so that no thread waits for another to finish writing a name. */
static inline uint32_t ringside_name_(struct ringside_page_ *page, const char *name) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    uint32_t length = 0, probe, i;
    for (; length < RINGSIDE_NAME_SIZE_ - 1 && name[length]; length++)
        hash = (hash ^ RINGSIDE_CAST_(unsigned char, name[length])) * UINT64_C(0x100000001b3);
    hash += !hash;
    for (probe = 0; probe < RINGSIDE_NAMES_ - 1; probe++) {
        const uint32_t at = (RINGSIDE_CAST_(uint32_t, hash >> 40) + probe) % (RINGSIDE_NAMES_ - 1) + 1;
        uint64_t found = __atomic_load_n(&page->hashes[at], __ATOMIC_RELAXED);
        if (!found &&
            __atomic_compare_exchange_n(&page->hashes[at], &found, hash, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            for (i = 0; i < length; i++)
                page->names[at][i] = name[i];
            return at;
        }
        if (found == hash)
            return at;
    }
    ringside_lose_(page);
    return 0;
}

/* The last change that fits ends the current phase, so that later time is not attributed to an earlier phase. */
static inline void ringside_put_phase_(struct ringside_page_ *page, const char *name, uint64_t ops) {
    const uint64_t at = __atomic_fetch_add(&page->change_count, 1, __ATOMIC_RELAXED);
    const int is_named = name && *name, fits = at + 1 < page->change_limit;
    const uint32_t phase = is_named && fits ? ringside_name_(page, name) : 0;
    struct ringside_time_ now = {0, 0};
    __atomic_store_n(&page->phase, phase, __ATOMIC_RELAXED);
    if (is_named && !fits)
        ringside_lose_(page);
    if (at >= page->change_limit || at >= RINGSIDE_CHANGES_) {
        __atomic_fetch_add(&page->ops[0][0], ops, __ATOMIC_RELAXED);
        return;
    }
    ringside_clock_(RINGSIDE_MONOTONIC_, &now);
    page->changes[at].name = phase;
    page->changes[at].ops = ops;
    /* The release store of the time publishes the name and the operations. */
    __atomic_store_n(&page->changes[at].time_ns, now.seconds * INT64_C(1000000000) + now.nanoseconds, __ATOMIC_RELEASE);
}

static inline uint32_t ringside_current_(const struct ringside_page_ *page) {
    return __atomic_load_n(&page->phase, __ATOMIC_RELAXED) % RINGSIDE_NAMES_;
}

static inline void ringside_put_ops_(struct ringside_page_ *page, uint64_t count) {
    if (__atomic_load_n(&page->measuring, __ATOMIC_RELAXED))
        __atomic_fetch_add(&page->ops[ringside_lane_(page)][ringside_current_(page)], count, __ATOMIC_RELAXED);
}

/* Welford's method, which stays accurate for a small variance among large values. */
static inline void ringside_add_(struct ringside_cell_ *cell, double value) {
    const double distance = value - cell->mean;
    cell->min = cell->count && cell->min < value ? cell->min : value;
    cell->max = cell->count && cell->max > value ? cell->max : value;
    cell->count++;
    cell->mean += distance / RINGSIDE_CAST_(double, cell->count);
    cell->squares += distance * (value - cell->mean);
    cell->sum += value;
}

static inline void ringside_put_value_(struct ringside_page_ *page, const char *name, double value) {
    uint32_t key, first, probe;
    if (!__atomic_load_n(&page->measuring, __ATOMIC_RELAXED))
        return;
    if (!name || !*name || !__builtin_isfinite(value)) {
        ringside_lose_(page);
        return;
    }
    key = ringside_name_(page, name);
    if (!key)
        return;
    key += ringside_current_(page) * RINGSIDE_NAMES_;
    first = RINGSIDE_CAST_(
        uint32_t,
        (key * RINGSIDE_VALUE_LANES_ + ringside_lane_(page) % RINGSIDE_VALUE_LANES_) * UINT64_C(0x9e3779b1) >> 19);
    for (probe = 0; probe < RINGSIDE_PROBES_; probe++) {
        struct ringside_cell_ *cell = &page->cells[(first + probe) % RINGSIDE_CELLS_];
        uint32_t found = __atomic_load_n(&cell->key, __ATOMIC_RELAXED);
        if (!found && __atomic_compare_exchange_n(&cell->key, &found, key, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            found = key;
        /* Taking and releasing `busy` orders one thread's update of the cell before the next one's. */
        if (found == key && !__atomic_exchange_n(&cell->busy, 1, __ATOMIC_ACQUIRE)) {
            ringside_add_(cell, value);
            __atomic_store_n(&cell->busy, 0, __ATOMIC_RELEASE);
            return;
        }
    }
    ringside_lose_(page);
}

static inline void ringside_phase(const char *name) {
    struct ringside_page_ *page = ringside_attach_();
    if (page)
        ringside_put_phase_(page, name, 0);
}

static inline void ringside_ops(uint64_t count) {
    struct ringside_page_ *page = ringside_attach_();
    if (page)
        ringside_put_ops_(page, count);
}

static inline void ringside_value(const char *name, double value) {
    struct ringside_page_ *page = ringside_attach_();
    if (page)
        ringside_put_value_(page, name, value);
}

#endif
#endif
