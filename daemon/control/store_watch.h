/* Notices when the store is deleted or moved under the daemon, which would then record where no query looks. */
#pragma once

#include "store/store.h"

struct store_watch;

/* Calls `on_gone` on the thread's main loop. The store must outlive the result. */
struct store_watch *store_watch_new(const struct store *store, void (*on_gone)(void *context), void *context);

void store_watch_free(struct store_watch *watch);
DEFINE_AUTOPTR(store_watch, store_watch_free);
