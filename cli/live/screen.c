#include "cli/live/screen.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "base/text_width.h"
#include "cli/render/text_output.h"

/* The alternate screen, the cursor, and wrapping, which is off in case the terminal disagrees on a name's width. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
enum {
    DEFAULT_WIDTH = 80,
    DEFAULT_HEIGHT = 24
};

bool screen_is_available(void) {
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

bool screen_is_in_background(void) {
    pid_t owner = tcgetpgrp(STDIN_FILENO);
    return owner > 0 && owner != getpgrp();
}

void screen_enter(struct screen *screen) {
    if (!screen->is_entered && tcgetattr(STDIN_FILENO, &screen->modes) < 0)
        return;
    struct termios modes = screen->modes;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    fd_write_all(STDOUT_FILENO, ENTER, strlen(ENTER));
    screen->is_entered = true;
}

void screen_leave(struct screen *screen) {
    if (!screen->is_entered)
        return;
    fd_write_all(STDOUT_FILENO, LEAVE, strlen(LEAVE));
    tcsetattr(STDIN_FILENO, TCSANOW, &screen->modes);
    screen->is_entered = false;
}

void screen_begin(struct screen *screen) {
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    screen->width = size.ws_col ?: DEFAULT_WIDTH;
    screen->height = size.ws_row ?: DEFAULT_HEIGHT;
    screen->frame = g_string_new(NULL);
    screen->lines = 0;
}

void screen_add(struct screen *screen, bool strong, const char *format, ...) {
    if (screen->lines >= screen->height)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = text_printable_vformat(format, arguments);
    va_end(arguments);
    bool is_cut = g_strchomp(text)[text_fitting_size(text, screen->width)], is_bold = strong && text_uses_colour();
    g_string_append_printf(screen->frame, "\033[%dH\033[K%s%.*s%s%s", ++screen->lines, is_bold ? "\033[1m" : "",
                           text_fitting_size(text, screen->width - is_cut), text, is_cut ? ">" : "",
                           is_bold ? "\033[0m" : "");
}

void screen_show(struct screen *screen) {
    g_autoptr(GString) frame = g_steal_pointer(&screen->frame);
    if (screen->lines < screen->height)
        g_string_append_printf(frame, "\033[%dH\033[J", screen->lines + 1);
    fd_write_all(STDOUT_FILENO, frame->str, frame->len);
}
