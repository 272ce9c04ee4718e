/* Lets the timer method decode the samples that are taken in the kernel. */
#include <bpf/bpf.h>

#include "base/error.h"
#include "daemon/sources/sources.h"
#include "kernel_text.skel.h"
#include "shared.h"

_Static_assert(KERNEL_TEXT_BYTES == 2 * ACCESS_CODE_REACH, "the program reads what a plan needs");

#define CHECK "kernel contention"

struct kernel_text {
    struct collector *collector;
    struct kernel_text_bpf *bpf;
};

static bool read_text(void *context, uint64_t address, uint8_t *ret_bytes) {
    const struct kernel_text *source = context;
    struct bpf_test_run_opts run = {.sz = sizeof run, .ctx_in = &address, .ctx_size_in = sizeof address};
    if (bpf_prog_test_run_opts(bpf_program__fd(source->bpf->progs.ringside_text), &run) < 0 || !run.retval)
        return false;
    memcpy(ret_bytes, source->bpf->bss->text, KERNEL_TEXT_BYTES);
    return true;
}

static int start(struct collector *collector, void **ret_source, GError **error) {
    if (!ACCESS_SUPPORTED || !collector->config->contention || collector->per_process)
        return 0;
    struct kernel_text *source = *ret_source = g_new(struct kernel_text, 1);
    *source = (struct kernel_text){collector, kernel_text_bpf__open_and_load()};
    if (!source->bpf)
        return error_errno(error, "cannot load the BPF program that reads the kernel's text");
    collector->sampling.kernel_code = kernel_code_new(read_text, source);
    return 0;
}

static void stop(void *pointer) {
    struct kernel_text *source = pointer;
    g_clear_pointer(&source->collector->sampling.kernel_code, kernel_code_free);
    kernel_text_bpf__destroy(source->bpf);
    g_free(source);
}

const struct source_class kernel_text_source = {
    .name = CHECK, .remedy = "contention is found only in user space", .start = start, .stop = stop};
