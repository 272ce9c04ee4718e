#include "daemon/sources/interrupt_names.h"

#include "base/fd.h"
#include "format/dictionary_entry.h"
#include "shared.h"

static void name_free(void *event) {
    entry_free(ENTRY_EVENT, event);
}

GHashTable *interrupt_names_new(void) {
    return g_hash_table_new_full(NULL, NULL, NULL, name_free);
}

static enum interrupt_kind kind_of(uint32_t context, uint32_t number, const char *name) {
    /* On arm64, samples of cycles come by an ordinary interrupt. */
    if (context == CONTEXT_IRQ && g_str_equal(name, "arm-pmu"))
        return INTERRUPT_SAMPLER;
    if (context >= CONTEXT_SAMPLER)
        return context == CONTEXT_STEAL ? INTERRUPT_STEAL : INTERRUPT_SAMPLER;
    return context < CONTEXT_SOFTIRQ ? INTERRUPT_HARD : number ? INTERRUPT_OWN_SOFT : INTERRUPT_SOFT;
}

static char *name_of(uint32_t context, uint32_t number) {
    static const char *const soft[] = {"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
                                       "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU"};
    if (context == CONTEXT_IRQ) {
        g_autofree char *actions = file_read_text("/sys/kernel/irq/%u/actions", number);
        return actions && *actions ? g_steal_pointer(&actions) : g_strdup_printf("irq %u", number);
    }
    if (context - CONTEXT_SOFTIRQ < G_N_ELEMENTS(soft))
        return g_strdup(soft[context - CONTEXT_SOFTIRQ]);
    return g_strdup(context == CONTEXT_TIMER     ? "timer"
                    : context == CONTEXT_SAMPLER ? "sampler"
                    : context == CONTEXT_NMI     ? "NMI"
                    : context == CONTEXT_STEAL   ? "hypervisor"
                                                 : "unknown");
}

struct record interrupt_record(GHashTable *names, uint32_t context, uint32_t number) {
    void *key = GUINT_TO_POINTER(context << SCHED_ID_BITS | number);
    struct event_info *event = g_hash_table_lookup(names, key);
    if (!event) {
        event = g_memdup2(&(struct event_info){.name = name_of(context, number)}, sizeof *event);
        entry_hash(ENTRY_EVENT, &event->entry);
        g_hash_table_insert(names, key, event);
    }
    return (struct record){.type = RECORD_INTERRUPT, .interrupt = {event, kind_of(context, number, event->name)}};
}
