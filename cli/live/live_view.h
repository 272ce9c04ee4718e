/* Lays a snapshot out in so many lines of the screen. It trusts nothing in it. */
#pragma once

#include "base/doc.h"
#include "cli/live/screen.h"

/* `title` names the host. With few lines it draws a summary. `limit` is the most rows of code. */
void live_view_draw(struct screen *screen, const char *title, json_object *snapshot, int height, uint64_t limit);
