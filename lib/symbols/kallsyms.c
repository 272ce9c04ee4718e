#include "symbols/kallsyms.h"

#include <errno.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/fd.h"
#include "elf/elf_file.h"

/* kallsyms has no sizes. A function that no symbol follows is assumed to be no longer than this. */
enum {
    MODULE_FUNCTION_MAX = 16384,
    VMLINUX_FUNCTION_MAX = 1 << 20
};

char *kallsyms_key(void) {
    struct boot_id boot = clock_boot_id();
    g_autoptr(GString) identity = g_string_new_len((const char *)boot.bytes, sizeof boot.bytes);
    g_autofree char *modules = file_read_text("/proc/modules");
    g_auto(GStrv) lines = g_strsplit(modules ?: "", "\n", -1);
    /* Only each module's name and address: the use count between them changes all the time. */
    for (char **line = lines; *line; line++)
        g_string_append_printf(identity, "%.*s%s", (int)strcspn(*line, " "), *line, strstr(*line, " 0x") ?: "");
    return object_key_of(identity->str, identity->len);
}

/* Returns whether the line had an address. */
static bool add_line(struct symtab_builder *builder, char *line) {
    char *rest = NULL;
    uint64_t address = g_ascii_strtoull(line, &rest, 16);
    if (address == 0 || strlen(rest) < 4)
        return false;
    char type = rest[1], *name = rest + 3, *module = name + strcspn(name, "\t\n");
    bool in_module = *module == '\t';
    /* BPF programs and trampolines come and go, and their addresses are reused. __pfx_ marks padding. */
    if (!strchr("tTwW", type) || g_str_has_prefix(name, "__pfx_") || strstr(module, "[bpf]") ||
        strstr(module, "[__builtin__"))
        return true;
    *module = '\0';
    bool ends_text = g_str_equal(name, "_etext") || g_str_equal(name, "_einittext");
    uint64_t limit = address + (ends_text ? 0 : in_module ? MODULE_FUNCTION_MAX : VMLINUX_FUNCTION_MAX);
    symtab_builder_add(builder, (struct symbol){address, 0, name, SYMBOL_FUNCTION}, type == 'T', limit);
    return true;
}

int kallsyms_add(struct symtab_builder *builder) {
    FILE *file = fopen("/proc/kallsyms", "re");
    if (!file)
        return -errno;
    bool visible = false;
    for (char line[1024]; fgets(line, sizeof line, file);)
        visible |= add_line(builder, line);
    fclose(file);
    return visible ? 0 : -EACCES;
}
