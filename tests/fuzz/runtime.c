/* The memory of a JVM or of Python, which changes while it is read. The first byte chooses a mock process. Each three
 * after it change one byte in a word that the mock has written, or, if they are zeros, have a sample read. */
#include "base/clock.h"
#include "fuzz.h"
#include "mock_process.h"

enum {
    SAMPLES_MAX = 8,
    FIELD_SIGHTINGS = 4
};

static void read_sample(struct mock_process *mock, int64_t time_ns) {
    if (!mock->vm && mock_attach(mock) != 0)
        return;
    for (unsigned i = 0; i < RUNTIME_NAME_FIELD + FIELD_SIGHTINGS; i++) {
        struct runtime_result result;
        mock_ask(mock, MIN(i, RUNTIME_NAME_FIELD), time_ns, &result);
        g_free(result.count ? mock_describe(mock, &result) : NULL);
    }
    g_autoptr(GArray) activities = g_array_new(FALSE, FALSE, sizeof(struct runtime_activity));
    mock_poll(mock, activities);
    for (unsigned i = 0; i < activities->len; i++) {
        const struct runtime_activity *activity = &g_array_index(activities, struct runtime_activity, i);
        g_assert(activity->start_ns <= activity->end_ns && activity->end_ns <= clock_now_ns());
        g_assert(activity->ns >= 0 && activity->count >= 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    unsigned kind = size ? *data % 4 : 0, samples = 0;
    g_autoptr(mock_process) mock = kind < 2 ? mock_jvm_new(kind ? 25 : 17) : mock_python_new(10 + kind);
    for (size_t at = 1; at + 3 <= size; at += 3) {
        unsigned choice = data[at] | (unsigned)data[at + 1] << 8;
        if (choice || data[at + 2])
            mock->bytes[g_array_index(mock->words, uint64_t, choice / 8 % mock->words->len) + choice % 8] =
                data[at + 2];
        else if (samples++ < SAMPLES_MAX)
            read_sample(mock, samples % 3 ? clock_now_ns() : 1);
    }
    read_sample(mock, clock_now_ns());
    return 0;
}
