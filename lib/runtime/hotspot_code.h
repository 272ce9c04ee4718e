/* HotSpot's code cache: which blob holds an address, and which methods and lines a compiled instruction stands for. */
#pragma once

#include "runtime/hotspot_vm.h"

/* How much of its frame compiled code has on the stack. */
enum frame_shape {
    SHAPE_COMPLETE,
    SHAPE_RETURN_ADDRESS,
    SHAPE_SAVED_FRAME_POINTER
};

/* What is known of the field that an instruction accesses. */
struct field_use {
    uint32_t place, offset;
    uint8_t base;   /* the register that holds the object */
    bool is_narrow; /* as a compressed pointer */
    bool is_element;
    uint8_t sightings, agreements;
};

/* An address in a compiled method. */
struct code_site {
    enum frame_shape shape;
    bool is_return; /* a frame that is not the innermost may be here */
    struct site_places {
        uint32_t *numbers; /* innermost first; NULL until they are needed */
        unsigned count;
    } places[2][2]; /* by whether they have the site's address, and whether it is a return address */
};

/* A compiled method, or a buffer of stubs. */
struct code_blob {
    uint64_t address, size; /* with its header */
    uint64_t identity;      /* tells it from later blobs at that address */
    uint64_t code_version;  /* the JVM's, when that was last checked */
    int64_t read_ns, used_ns;
    int64_t since_ns;    /* the code of an unloaded class may have been at its address before this */
    int64_t replaced_ns; /* if not 0, it was replaced at some time before this */
    uint64_t frame_size;
    uint32_t stub_place;
    bool is_nmethod;
    bool hides_callers;  /* it is the barrier that a virtual thread returns to, in place of its frozen frames */
    bool is_native_leaf; /* native code calls it, and it has no frame */

    /* Of an nmethod. */
    uint64_t code_start, method, frame_complete, osr_entry, deopt_handlers[2], original_pc_offset;
    struct span code, pcs, scopes, metadata; /* copies */
    GHashTable *sites;                       /* struct code_site, by offset */
    GHashTable *fields;                      /* struct field_use, by the offset of the instruction; or NULL */
    bool has_kept_code;
};

void code_blob_free(void *pointer);

/* A number that changes whenever the JVM adds or frees a blob. */
uint64_t hotspot_code_version(struct hotspot *vm);

/* Checks the blobs that were in use lately against a new `code_version`. */
void hotspot_code_check(struct hotspot *vm, int64_t now_ns);

/* The place of a stub. */
uint32_t hotspot_code_add_stub(struct hotspot *vm, const char *name);

bool hotspot_code_contains(const struct hotspot *vm, uint64_t address);

/* The blob that held an address at a time; NULL if there is none, or if that is in doubt. It lives until the JVM's
 * caches are checked. */
struct code_blob *hotspot_code_find(struct hotspot *vm, uint64_t address, int64_t time_ns);

/* NULL unless the address is in the code of an nmethod. */
struct code_site *hotspot_code_site(struct hotspot *vm, struct code_blob *blob, uint64_t address);

/* Appends the frames of a site: its inlined methods, and then the compiled one. False if they do not all fit. */
bool hotspot_code_add_frames(struct hotspot *vm, struct code_blob *blob, uint64_t address, bool is_call,
                             bool keeps_site, struct runtime_result *result);
