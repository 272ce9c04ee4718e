/* Draws a snapshot, which is untrusted input, in a given number of screen lines. */
#pragma once

#include "base/doc.h"
#include "cli/live/screen.h"

/* `title` names the host. With few lines it draws a summary. `limit` is the most rows of code. */
void live_view_draw(struct screen *screen, const char *title, json_object *snapshot, int height, uint64_t limit);
