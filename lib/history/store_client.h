/* How the code in this folder changes a store: by the requests of writer/upkeep.h, to whoever holds its lock. */
#pragma once

#include "store/derived_file.h"

struct store_client {
    const char *path;

    /* Returns 0 if the request was carried out. */
    int (*call)(struct store_client *client, json_object *request, GError **error);
};

/* Sends a request that has only a type and a run, which may be 0. */
int store_client_ask(struct store_client *client, const char *type, uint32_t run, GError **error);

/* Adds a file to the store, from memory or from the whole of an open file. */
int store_client_put(struct store_client *client, struct derived_file file, const struct bytes *contents,
                     GError **error);
int store_client_put_fd(struct store_client *client, struct derived_file file, int fd, GError **error);

/* Sends a request with the size of an open file, and then its contents in requests of `chunk_type`. */
int store_client_upload(struct store_client *client, json_object *request, const char *chunk_type, int fd,
                        GError **error);
