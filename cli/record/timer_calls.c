#include "cli/record/timer_calls.h"

#include "base/text.h"
#include "x86/disassemble.h"

enum {
    FUNCTION_SIZE_MAX = 64 * 1024,
    CALLS_MAX = 8
};

bool is_timer_function(const char *name) {
    static const char *const names[] = {"testing.(*B).StopTimer", "testing.(*B).StartTimer",
                                        "benchmark::State::PauseTiming", "benchmark::State::ResumeTiming", NULL};
    return text_has_any_prefix(name, names);
}

static bool is_timer_call(const struct source_location *function, const struct instruction_text *instruction) {
    const struct symbol *target = instruction->target && g_str_has_prefix(instruction->text, "call")
                                      ? module_symbols_symbol(function->symbols, instruction->target, SYMBOL_FUNCTION)
                                      : NULL;
    g_autofree char *name = target ? symbol_demangle(target->name) : NULL;
    return name && is_timer_function(name);
}

static bool ends_flow(const char *instruction) {
    return text_has_any_prefix(instruction, (const char *const[]){"jmp", "notrack jmp", "ret", "int3", "ud2", NULL});
}

/* Follows the control flow from an address. Go jumps to a function's start after it has grown the stack, which is no
 * loop. */
static bool leads_to(const struct source_location *function, uint64_t from, uint64_t goal) {
    g_autofree bool *seen = g_new0(bool, function->size);
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_array_append_val(pending, from);
    for (unsigned i = 0; i < pending->len; i++) {
        uint64_t address = g_array_index(pending, uint64_t, i), offset = address - function->start;
        struct instruction_text instruction;
        if (address == goal)
            return true;
        if (!offset || offset >= function->size || seen[offset] ||
            !disassemble(module_symbols_code(function->symbols, address, 0), address, &instruction))
            continue;
        seen[offset] = true;
        if (*instruction.text == 'j')
            g_array_append_val(pending, instruction.target);
        if (!ends_flow(instruction.text))
            g_array_append_vals(pending, &(uint64_t){address + instruction.size}, 1);
    }
    return false;
}

bool calls_timer_in_loop(const struct source_location *function) {
    if (!function->symbols || function->place || function->size > FUNCTION_SIZE_MAX ||
        json_object_get_int64(module_symbols_fact(function->symbols, "machine")) != EM_X86_64)
        return false;
    struct instruction_text instruction;
    unsigned calls = 0;
    for (uint64_t address = function->start;
         address - function->start < function->size && calls < CALLS_MAX &&
         disassemble(module_symbols_code(function->symbols, address, 0), address, &instruction);
         address += instruction.size) {
        if (!is_timer_call(function, &instruction))
            continue;
        calls++;
        if (leads_to(function, address + instruction.size, address))
            return true;
    }
    return false;
}
