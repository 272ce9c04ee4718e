/* Where one build of HotSpot keeps its structures. The JVM exports tables of them for its serviceability agent. */
#pragma once

#include "runtime/runtime_class.h"

/* A name here, and the JVM's names for it in different versions. One that starts with "?" may be absent. A field is
 * TYPE::NAME, the size of a type is its name, and the rest are constants and flags. */
// clang-format off
#define HOTSPOT_ITEMS(X) \
    X(VERSION, "Abstract_VM_Version::_vm_major_version") \
    X(CODE_HEAPS, "CodeCache::_heaps") \
    X(LIST_LENGTH, "GrowableArrayBase::_len") \
    X(LIST_DATA, "GrowableArray<int>::_data") \
    X(HEAP_SIZEOF, "CodeHeap") \
    X(HEAP_MEMORY, "CodeHeap::_memory") \
    X(HEAP_SEGMENT_MAP, "CodeHeap::_segmap") \
    X(HEAP_SEGMENT_BITS, "CodeHeap::_log2_segment_size") \
    X(SPACE_LOW, "VirtualSpace::_low") \
    X(SPACE_LIMIT, "VirtualSpace::_high_boundary") \
    X(BLOCK_SIZEOF, "HeapBlock") \
    X(BLOCK_USED, "HeapBlock::Header::_used") \
    X(INTERPRETER, "AbstractInterpreter::_code") \
    X(QUEUE_BUFFER, "StubQueue::_stub_buffer") \
    X(QUEUE_LIMIT, "StubQueue::_buffer_limit") \
    X(QUEUE_STUBS, "StubQueue::_number_of_stubs") \
    X(CALL_STUB_RETURN, "StubRoutines::_call_stub_return_address") \
    X(BLOB_NAME, "CodeBlob::_name") \
    X(BLOB_SIZE, "CodeBlob::_size") \
    X(BLOB_FRAME_SIZE, "CodeBlob::_frame_size") \
    X(BLOB_FRAME_COMPLETE, "CodeBlob::_frame_complete_offset") \
    X(BLOB_DATA_OFFSET, "CodeBlob::_data_offset") \
    X(BLOB_CODE_BEGIN, "?CodeBlob::_code_begin") \
    X(BLOB_CODE_OFFSET, "?CodeBlob::_code_offset") \
    X(BLOB_MUTABLE_DATA, "?CodeBlob::_mutable_data") \
    X(BLOB_MUTABLE_SIZE, "?CodeBlob::_mutable_data_size") \
    X(BLOB_RELOCATION_SIZE, "?CodeBlob::_relocation_size") \
    X(NMETHOD_SIZEOF, "nmethod") \
    X(NMETHOD_METHOD, "nmethod::_method", "CompiledMethod::_method") \
    X(NMETHOD_COMPILE_ID, "nmethod::_compile_id") \
    X(NMETHOD_OSR_ENTRY, "nmethod::_osr_entry_point") \
    X(NMETHOD_ORIGINAL_PC, "nmethod::_orig_pc_offset") \
    X(NMETHOD_PCS, "nmethod::_scopes_pcs_offset") \
    X(NMETHOD_PCS_END, "nmethod::_dependencies_offset", "nmethod::_scopes_data_offset") \
    X(NMETHOD_SCOPES_BEGIN, "?CompiledMethod::_scopes_data_begin") \
    X(NMETHOD_METADATA, "?nmethod::_metadata_offset") \
    X(NMETHOD_IMMUTABLE_DATA, "?nmethod::_immutable_data") \
    X(NMETHOD_IMMUTABLE_SIZE, "?nmethod::_immutable_data_size") \
    X(NMETHOD_DEOPT, "nmethod::_deopt_handler_offset", "CompiledMethod::_deopt_handler_begin") \
    X(NMETHOD_DEOPT_HANDLE, "?nmethod::_deopt_mh_handler_offset", "CompiledMethod::_deopt_mh_handler_begin") \
    X(PC_SIZEOF, "PcDesc") \
    X(PC_OFFSET, "PcDesc::_pc_offset") \
    X(PC_SCOPE, "PcDesc::_scope_decode_offset") \
    X(METHOD_CONSTANT_PART, "Method::_constMethod") \
    X(CONSTANT_SIZEOF, "ConstMethod") \
    X(CONSTANT_POOL, "ConstMethod::_constants") \
    X(CONSTANT_WORDS, "ConstMethod::_constMethod_size") \
    X(CONSTANT_FLAGS, "ConstMethod::_flags", "ConstMethod::_flags._flags") \
    X(CONSTANT_CODE_SIZE, "ConstMethod::_code_size") \
    X(CONSTANT_NAME, "ConstMethod::_name_index") \
    X(HAS_LINE_TABLE, "ConstMethod::_has_linenumber_table", "ConstMethodFlags::_misc_has_linenumber_table") \
    X(POOL_SIZEOF, "ConstantPool") \
    X(POOL_HOLDER, "ConstantPool::_pool_holder") \
    X(POOL_LENGTH, "ConstantPool::_length") \
    X(POOL_SOURCE_FILE, "ConstantPool::_source_file_name_index") \
    X(SYMBOL_LENGTH, "Symbol::_length") \
    X(SYMBOL_BODY, "Symbol::_body") \
    X(CLASS_NAME, "Klass::_name") \
    X(CLASS_SUPER, "Klass::_super") \
    X(CLASS_LAYOUT, "Klass::_layout_helper") \
    X(CLASS_POOL, "InstanceKlass::_constants") \
    X(CLASS_FIELDS, "?InstanceKlass::_fields") \
    X(CLASS_FIELD_COUNT, "?InstanceKlass::_java_fields_count") \
    X(CLASS_FIELD_STREAM, "?InstanceKlass::_fieldinfo_stream") \
    X(MIRROR_CLASS, "?java_lang_Class::_klass_offset") \
    X(OOP_BASE, "?CompressedOops::_base", "CompressedOops::_narrow_oop._base") \
    X(OOP_SHIFT, "?CompressedOops::_shift", "CompressedOops::_narrow_oop._shift") \
    X(CLASS_BASE, "?CompressedKlassPointers::_base", "CompressedKlassPointers::_narrow_klass._base") \
    X(CLASS_SHIFT, "?CompressedKlassPointers::_shift", "CompressedKlassPointers::_narrow_klass._shift") \
    X(JAVA_HEAP, "Universe::_collectedHeap") \
    X(JAVA_HEAP_COLLECTIONS, "CollectedHeap::_total_collections") \
    X(COUNTERS_START, "PerfMemory::_start") \
    X(COUNTERS_END, "PerfMemory::_end") \
    X(FLAGS, "JVMFlag::flags") \
    X(FLAG_COUNT, "JVMFlag::numFlags") \
    X(FLAG_SIZEOF, "JVMFlag") \
    X(FLAG_NAME, "JVMFlag::_name") \
    X(FLAG_ADDRESS, "JVMFlag::_addr") \
    X(HAS_EXACT_LINES, "?DebugNonSafepoints") \
    X(HAS_NARROW_CLASSES, "?UseCompressedClassPointers") \
    X(HAS_COMPACT_HEADERS, "?UseCompactObjectHeaders")
// clang-format on

#define HOTSPOT_ENUMERATOR(name, ...) JVM_##name,
enum hotspot_item {
    HOTSPOT_ITEMS(HOTSPOT_ENUMERATOR) JVM_ITEM_COUNT
};

struct hotspot_layout {
    struct {
        uint64_t value; /* an offset, the address of a static field, a size or a constant */
        uint8_t size;   /* of a field; 0 if the item is absent */
        bool is_signed;
    } items[JVM_ITEM_COUNT];
};

/* The symbols that hotspot_layout_read needs of its target. */
extern const char *const hotspot_symbols[];

/* Reads the tables. -EAGAIN before the JVM has filled them in, and -ENOTSUP if they lack an item. */
int hotspot_layout_read(struct runtime_target *target, struct hotspot_layout *layout);

/* Reads the flags, which are final once the JVM runs Java code. */
void hotspot_layout_read_flags(struct process_memory *memory, struct hotspot_layout *layout);

static inline bool hotspot_has(const struct hotspot_layout *layout, enum hotspot_item item) {
    return layout->items[item].size;
}

static inline uint64_t hotspot_value(const struct hotspot_layout *layout, enum hotspot_item item) {
    return layout->items[item].value;
}

/* A field in a copy of its structure; 0 if it is absent. A negative number is extended, so that sums wrap. */
uint64_t hotspot_field(const struct hotspot_layout *layout, struct span copy, enum hotspot_item field);

/* The same from the process. `object` is 0 for a static field. */
uint64_t hotspot_read(const struct hotspot_layout *layout, struct process_memory *memory, uint64_t object,
                      enum hotspot_item field);

/* The next number of a CompressedReadStream. From JDK 20, those have no zero bytes. */
uint32_t hotspot_take_number(struct span *stream, bool avoids_zero);
