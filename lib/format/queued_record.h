/* The records of the sched ring with numbers in place of pointers, so that they can be queued for encoding. */
#pragma once

#include "format/delta_state.h"

struct queued_record {
    int64_t time_ns;
    uint8_t type;
    bool flag;       /* a switch is voluntary, or an off-CPU task is runnable */
    uint32_t entry;  /* the task that it is about, the next task of a switch, or the source of an interrupt */
    uint32_t detail; /* a state, the CPU of origin, or a kind */
    union {
        struct coded_offcpu_times offcpu; /* a wake-up uses only the waker */
        struct {
            int64_t duration_ns;
            uint64_t value;
        };
    };
};

/* Returns an entry's handle or id; 0 for NULL. */
typedef uint32_t entry_coder(void *context, enum entry_kind kind, const void *entry);

/* Sets the fields that the record's type uses, and always offcpu.waker.task. False if the type is of another ring. */
static inline __attribute__((always_inline)) bool queued_record_from(const struct record *record, entry_coder *code,
                                                                     void *context, struct queued_record *queued) {
    const struct task_info *task = record->task;
    const struct offcpu_times *offcpu = NULL;
    const struct waker *waker = NULL;
    queued->time_ns = record->time_ns;
    queued->type = (uint8_t)record->type;
    queued->offcpu.waker.task = 0;
    switch (record->type) {
    case RECORD_SWITCH:
        queued->flag = record->context_switch.voluntary;
        queued->detail = record->context_switch.state;
        task = record->context_switch.next;
        offcpu = &record->context_switch.offcpu;
        break;
    case RECORD_WAKEUP:
        waker = &record->wakeup;
        break;
    case RECORD_OFF_CPU:
        queued->flag = record->off_cpu.runnable;
        offcpu = &record->off_cpu.offcpu;
        break;
    case RECORD_MIGRATE:
        queued->detail = record->migrate.from_cpu;
        break;
    case RECORD_LIFE:
        queued->detail = record->life.kind;
        break;
    case RECORD_RUNNING:
    case RECORD_LEFT:
        break;
    case RECORD_INTERRUPT:
        queued->duration_ns = record->duration_ns;
        queued->detail = record->interrupt.kind;
        queued->entry = code(context, ENTRY_EVENT, record->interrupt.source);
        return true;
    case RECORD_FREQUENCY:
        queued->duration_ns = record->duration_ns;
        queued->value = record->frequency_hz;
        queued->entry = 0;
        return true;
    default:
        return false;
    }
    queued->entry = code(context, ENTRY_TASK, task);
    if (offcpu) {
        queued->offcpu.blocked_ns = offcpu->blocked_ns;
        queued->offcpu.waiting_ns = offcpu->waiting_ns;
        waker = &offcpu->waker;
    }
    if (waker)
        queued->offcpu.waker =
            (struct coded_waker){waker->kind, waker->number, waker->cpu, code(context, ENTRY_TASK, waker->task)};
    return true;
}
