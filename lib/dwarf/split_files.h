/* Gathers the .dwo files and the .dwp file of a binary into one series of images. */
#pragma once

#include "elf/debug_file.h"

/* Precedes each image. For a .dwp file it is all zeros, and the image is the rest of the series. */
struct split_file_header {
    uint64_t id, size;
};

/* `debug` has the skeletons of the binary at `path` under `root_fd`. A file is used only if it has a skeleton's id. The
 * sink also gets an empty chunk for each unit, so that it can pause. -ENODATA if no file is found. */
int split_dwarf_write(const struct elf_file *debug, int root_fd, const char *path, copy_sink *sink, void *context);
