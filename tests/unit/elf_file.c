/* The keys of binaries that have no build id. */
#include <unistd.h>
#include <xxhash.h>

#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "elf/elf_file.h"
#include "fixture.h"

#define HUGE_SIZE (64 * MIB + 1)

static const Elf64_Ehdr header = {
    .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
    .e_type = ET_EXEC,
    .e_version = EV_CURRENT,
    .e_ehsize = sizeof header,
};

/* A header, a hole, and one last byte. */
static struct elf_file *make_binary(uint64_t size, char last) {
    int fd = open_scratch_file();
    cr_assert_eq(fd_write_all(fd, &header, sizeof header), 0);
    cr_assert_eq(pwrite(fd, &last, 1, (off_t)size - 1), 1);
    struct elf_file *file = elf_file_adopt(fd);
    cr_assert(file && !file->build_id);
    return file;
}

static uint64_t bytes_read(void) {
    g_autofree char *account = file_read_text("/proc/self/io");
    if (!account)
        cr_skip_test("the kernel keeps no account of reads");
    return g_ascii_strtoull(account + strlen("rchar:"), NULL, 10);
}

Test(elf_file, a_copy_has_the_key_and_a_changed_file_has_not) {
    g_autoptr(elf_file) original = make_binary(MIB, 'a');
    g_autoptr(elf_file) copy = make_binary(MIB, 'a');
    g_autoptr(elf_file) changed = make_binary(MIB, 'b');
    g_autofree char *key = elf_file_key(original);
    cr_expect(elf_file_has_key(copy, key));
    cr_expect_not(elf_file_has_key(changed, key));
}

Test(elf_file, a_huge_file_is_told_apart_without_reading_it) {
    g_autoptr(elf_file) original = make_binary(HUGE_SIZE, 'a');
    g_autoptr(elf_file) changed = make_binary(HUGE_SIZE, 'b');
    uint64_t before = bytes_read();
    g_autofree char *key = elf_file_key(original);
    cr_expect_lt(bytes_read() - before, MIB);
    cr_expect(elf_file_has_key(original, key));
    cr_expect_not(elf_file_has_key(changed, key));
}

Test(elf_file, a_key_of_the_first_64_mib_still_finds_its_file) {
    g_autoptr(elf_file) file = make_binary(HUGE_SIZE, 'a');
    struct stat status;
    cr_assert_eq(fstat(file->fd, &status), 0);
    size_t size = 64 * MIB + sizeof status.st_ino + sizeof status.st_ctim;
    g_autofree char *hashed = g_malloc0(size);
    memcpy(hashed, &header, sizeof header);
    memcpy(hashed + 64 * MIB, &status.st_ino, sizeof status.st_ino);
    memcpy(hashed + size - sizeof status.st_ctim, &status.st_ctim, sizeof status.st_ctim);
    XXH128_canonical_t hash;
    XXH128_canonicalFromHash(&hash, XXH3_128bits_withSeed(hashed, size, HUGE_SIZE));
    g_autofree char *key = hex_encode(hash.digest, sizeof hash.digest);
    cr_expect(elf_file_has_key(file, key));
}
