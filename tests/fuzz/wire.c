/* What a peer sends, on the control socket or over ssh. */
#include "base/clock.h"
#include "fuzz.h"
#include "wire/remote_protocol.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    auto_fd int fd = fuzz_file(data, size);
    struct channel channel = {fd, -1, -1, clock_now_ns() + 10 * NS_PER_S};
    if (size && *data == '\n')
        remote_await_greeting(&channel, NULL);
    for (int type = 0; type >= 0;) {
        g_autoptr(json_object) message = NULL;
        type = remote_receive(&channel, &message, NULL);
    }
    bytes_clear(&channel.received);

    struct span input = span_of(data, size);
    g_autoptr(json_object) doc = NULL, again = NULL;
    auto_bytes struct bytes encoded = {0};
    doc_weigh(input);
    if (doc_decode(&input, &doc) < 0)
        return 0;
    doc_encode(doc, &encoded);
    input = span_of(encoded.data, encoded.size);
    g_assert(doc_decode(&input, &again) == 0 && json_object_equal(doc, again));
    return 0;
}
