#include "history/store_client.h"

#include <unistd.h>

#include "base/fd.h"
#include "wire/control.h"
#include "writer/upkeep.h"

enum {
    CHUNK_SIZE = FRAME_SIZE_MAX / 2
};

int store_client_ask(struct store_client *client, const char *type, uint32_t run, GError **error) {
    g_autoptr(json_object) request = control_request(type);
    doc_set_int(request, "run", run);
    return client->call(client, request, error);
}

static json_object *put_request(struct derived_file file) {
    json_object *request = control_request("put");
    upkeep_describe_file(file, request);
    return request;
}

static int begin_file(struct store_client *client, json_object *request, uint64_t size, GError **error) {
    doc_set_int(request, "size", (int64_t)size);
    return client->call(client, request, error);
}

static int send_chunk(struct store_client *client, const char *type, const void *data, size_t size, GError **error) {
    g_autoptr(json_object) request = control_request(type);
    doc_set(request, "bytes", json_object_new_string_len(data, (int)size));
    return client->call(client, request, error);
}

int store_client_put(struct store_client *client, struct derived_file file, const struct bytes *contents,
                     GError **error) {
    g_autoptr(json_object) request = put_request(file);
    int r = begin_file(client, request, contents->size, error);
    for (size_t at = 0; r == 0 && at < contents->size; at += CHUNK_SIZE)
        r = send_chunk(client, "data", contents->data + at, MIN(contents->size - at, CHUNK_SIZE), error);
    return r;
}

int store_client_upload(struct store_client *client, json_object *request, const char *chunk_type, int fd,
                        GError **error) {
    uint64_t size = (uint64_t)lseek(fd, 0, SEEK_END);
    g_autofree char *chunk = g_malloc(CHUNK_SIZE);
    int r = begin_file(client, request, size, error);
    for (uint64_t at = 0; r == 0 && at < size; at += CHUNK_SIZE) {
        size_t length = MIN(size - at, CHUNK_SIZE);
        r = fd_read_at(fd, chunk, length, at);
        r = r < 0 ? error_set(error, -r, "cannot read a scratch file back: %s", g_strerror(-r))
                  : send_chunk(client, chunk_type, chunk, length, error);
    }
    return r;
}

int store_client_put_fd(struct store_client *client, struct derived_file file, int fd, GError **error) {
    g_autoptr(json_object) request = put_request(file);
    return store_client_upload(client, request, "data", fd, error);
}
