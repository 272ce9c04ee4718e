/* Which member or element of a type lies at an offset, from DWARF. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Adds a copy of the Dwarf_Die of each variable that has a fixed address, by that address. */
void dwarf_member_index_variables(Dwarf_Die *unit, GHashTable *variables);

/* A type without its qualifiers. A size of 0 is no type. */
struct data_type {
    Dwarf_Die die;
    const char *name; /* its own, or else that of its typedef; may be NULL */
    Dwarf_Word size;
};

/* The type of a variable or a member, or what a function returns. These two leave the result alone if they fail. */
bool data_type_of(Dwarf_Die *die, struct data_type *ret_type);
bool data_type_pointee(const struct data_type *type, struct data_type *ret_pointee);

/* Whether it is a structure of the program's, and not one of its language's library. */
bool data_type_is_own(const struct data_type *type);

/* One of the nested objects that hold a byte. */
struct data_part {
    struct data_type type;
    uint64_t offset;    /* of the byte in it */
    size_t path_length; /* how much of the path leads to it */
};

struct data_member {
    GString *path; /* such as ".slots[3].head"; "" for a scalar. Wrappers such as std::atomic are left out */
    struct data_part leaf, own, element; /* the innermost; the outermost own structure; the innermost array element */
    bool is_padding;
};

/* With `is_indexed`, the offset lacks some index, and subscripts are left empty. */
struct data_member data_member_find(const struct data_type *type, uint64_t offset, bool is_indexed);

void data_member_clear(struct data_member *member);
#define auto_data_member __attribute__((cleanup(data_member_clear)))
