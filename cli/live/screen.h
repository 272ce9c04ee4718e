/* Full-screen terminal output, a frame at a time. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <termios.h>

struct screen {
    struct termios modes; /* as they were found */
    bool is_entered;
    int width, height;
    GString *frame;
    int lines; /* in the frame */
};

/* Whether stdin and stdout are a terminal that can move its cursor. */
bool screen_is_available(void);

/* Whether another job has the terminal. */
bool screen_is_in_background(void);

/* Switches to the alternate screen, and has keys arrive one by one. */
void screen_enter(struct screen *screen);

/* Restores the terminal, if screen_enter changed it. */
void screen_leave(struct screen *screen);

/* Starts a frame of the terminal's present size. */
void screen_begin(struct screen *screen);

/* Adds a line, made safe and cut to the width, unless the frame is full. */
void screen_add(struct screen *screen, bool strong, const char *format, ...) G_GNUC_PRINTF(3, 4);

void screen_show(struct screen *screen);
