#include "track/archive_job.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/fd.h"
#include "dwarf/split_files.h"
#include "elf/debug_file.h"
#include "elf/debug_image.h"
#include "symbols/elf_symbols.h"
#include "symbols/kallsyms.h"
#include "writer/object_writer.h"

struct copy_context {
    const struct archive_job *job;
    struct object_writer *writer;
};

bool archive_job_attach(struct archive_job *job, const struct binary *binary, int contents) {
    job->path = g_strdup(binary->module.path);
    job->fd = fcntl(contents, F_DUPFD_CLOEXEC, 0);
    job->root_fd = fcntl(binary->file.root_fd, F_DUPFD_CLOEXEC, 0);
    job->owner = binary->file.status.st_uid;
    job->modified_ns = timespec_ns(binary->file.status.st_mtim);
    job->is_public = binary->file.is_public;
    memcpy(job->readers, binary->file.readers, sizeof job->readers);
    job->version = binary->file.version;
    struct stat status;
    if (contents != binary->file.fd && fstat(job->fd, &status) == 0)
        job->version = file_version_of(job->fd, &status);
    return job->fd >= 0;
}

void archive_job_close(struct archive_job *job) {
    g_clear_pointer(&job->file, elf_file_free);
    g_clear_pointer(&job->separate, elf_file_free);
    fd_close(&job->fd);
    fd_close(&job->root_fd);
}

void archive_job_clear(struct archive_job *job) {
    archive_job_close(job);
    g_free(job->key);
    g_free(job->path);
}

static bool has_part(const struct archive_job *job, enum object_part part) {
    return retention_has_object(job->retention, job->key, part);
}

static const struct elf_file *dwarf_file(const struct archive_job *job) {
    return job->separate && debug_file_has_dwarf(job->separate) ? job->separate
           : debug_image_has_source(job->file)                  ? job->file
                                                                : NULL;
}

static int encode_symbols(struct archive_job *job, struct bytes *out) {
    g_autoptr(symtab_builder) builder = symtab_builder_new();
    g_autoptr(json_object) facts = json_object_new_object();
    int r = job->file ? 0 : kallsyms_add(builder);
    if (job->file) {
        bool complete = elf_symbols_add(job->file, builder);
        complete |= job->separate && elf_symbols_add(job->separate, builder);
        uint32_t crc = 0;
        doc_set_bool(facts, "stripped", !complete);
        doc_set_bool(facts, "has_dwarf", dwarf_file(job));
        doc_set_bool(facts, "code_withheld", !job->keeps_code);
        doc_set_int(facts, "machine", job->file->header.e_machine);
        doc_set_int(facts, "modified_ns", job->modified_ns);
        doc_set_string(facts, "debuglink", debug_link_of(job->file, &crc));
        doc_set_int(facts, "debuglink_crc", crc);
        r = file_version_matches(&job->version, job->fd, job->key) ? 0 : -ESTALE;
    }
    job->pause(job->context);
    symtab_builder_finish(builder, job->file ? job->file->segments : NULL, facts, out);
    return r;
}

static int open_binary(struct archive_job *job) {
    int r = file_version_matches(&job->version, job->fd, job->key) ? elf_file_open(job->fd, &job->file) : -ESTALE;
    if (r == 0)
        job->file->owner = job->owner;
    return r;
}

void archive_job_write_symbols(struct archive_job *job) {
    if (job->fd >= 0 && open_binary(job) < 0)
        return;
    if (job->file && !debug_file_has_dwarf(job->file))
        job->separate = debug_file_find(job->file, job->root_fd, job->path);
    /* A debug file may have been installed since the symbols were archived. */
    bool has_new_debug_file = job->separate && !has_part(job, OBJECT_DEBUG);
    auto_bytes struct bytes symbols = {0};
    if ((has_new_debug_file || !has_part(job, OBJECT_SYMBOLS)) && encode_symbols(job, &symbols) == 0) {
        job->pause(job->context);
        object_write(job->store, job->retention, job->key, OBJECT_SYMBOLS, NULL, &symbols);
    }
    /* Reopen the files: libelf caches the tables that it has read, and the job may stay queued for long. */
    g_clear_pointer(&job->file, elf_file_free);
    if (job->separate) {
        struct elf_file *used = job->separate;
        job->separate = elf_file_adopt(fcntl(used->fd, F_DUPFD_CLOEXEC, 0));
        elf_file_free(used);
    }
}

static int append_to_object(void *context, const void *data, size_t size) {
    const struct copy_context *copy_context = context;
    copy_context->job->pause(copy_context->job->context);
    return object_writer_append(copy_context->writer, data, size);
}

static void write_part(struct archive_job *job, enum object_part part, const struct elf_file *file) {
    struct stat status;
    g_autoptr(object_writer) writer = NULL;
    const uid_t *readers = part == OBJECT_CODE && !job->is_public ? job->readers : NULL;
    if (!file || has_part(job, part) || fstat(file->fd, &status) < 0 ||
        object_writer_new(job->store, job->retention, job->key, part, readers, &writer) < 0)
        return;
    struct copy_context copy_context = {job, writer};
    int r = part == OBJECT_SPLIT_DEBUG
                ? split_dwarf_write(file, job->root_fd, job->path, append_to_object, &copy_context)
                : (part == OBJECT_CODE ? copy_code : debug_image_write)(file, append_to_object, &copy_context);
    if (r == 0 && (file == job->file ? file_version_matches(&job->version, job->fd, job->key)
                                     : file_is_unchanged(file->fd, &status)))
        object_writer_commit(writer);
}

void archive_job_write_debug_and_code(struct archive_job *job) {
    if (!has_part(job, OBJECT_SYMBOLS) || open_binary(job) < 0)
        return;
    write_part(job, OBJECT_DEBUG, dwarf_file(job));
    g_autoptr(elf_file) alt = has_part(job, OBJECT_DEBUG) && dwarf_file(job)
                                  ? debug_file_find_alt(dwarf_file(job), job->root_fd, job->path)
                                  : NULL;
    write_part(job, OBJECT_ALT_DEBUG, alt);
    write_part(job, OBJECT_SPLIT_DEBUG, has_part(job, OBJECT_DEBUG) ? dwarf_file(job) : NULL);
    write_part(job, OBJECT_CODE, job->keeps_code ? job->file : NULL);
}
