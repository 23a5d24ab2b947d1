// Keeps users' names clear of keywords and of the standard headers' macros. Callers' code depends
// on the result, so this rule must never change for a name that compiled.
#include "embed/embed.h"

#include <string.h>

static const char reserved[] =
    // C, up to C23
    " alignas alignof asm auto bool break case char const constexpr continue default do double"
    " else enum extern false float for goto if inline int long nullptr register restrict return"
    " short signed sizeof static static_assert struct switch thread_local true typedef typeof"
    " typeof_unqual union unsigned void volatile while"
    // C++, up to C++26
    " and and_eq bitand bitor catch class co_await co_return co_yield compl concept const_cast"
    " consteval constinit contract_assert decltype delete dynamic_cast explicit export friend"
    " mutable namespace new noexcept not not_eq operator or or_eq private protected public"
    " reinterpret_cast requires static_cast template this throw try typeid typename using virtual"
    " xor xor_eq"
    // Macros without parameters
    " BUFSIZ EDOM EILSEQ EOF ERANGE HUGE_VAL I INFINITY M_E M_PI NAN NDEBUG NULL complex errno"
    " i386 imaginary linux math_errhandling noreturn stderr stdin stdout unix ";

static const char *const reserved_starts[] = {"_", "opgen_", "OPGEN_", "FP_", "FLT_", "DBL_"};
static const char *const reserved_ends[] = {"_MAX", "_MIN", "8_t", "16_t", "32_t", "64_t"};

static bool is_reserved(struct arena *arena, const char *name) {
    // `double_` counts as `double`, so that no two names become one.
    size_t length = strlen(name);
    while (length && name[length - 1] == '_')
        length--;
    for (int i = 0; i < COUNT_OF(reserved_starts); i++)
        if (strncmp(name, reserved_starts[i], strlen(reserved_starts[i])) == 0)
            return true;
    for (int i = 0; i < COUNT_OF(reserved_ends); i++) {
        size_t tail = strlen(reserved_ends[i]);
        if (length >= tail && memcmp(name + length - tail, reserved_ends[i], tail) == 0)
            return true;
    }
    return strstr(reserved, arena_printf(arena, " %.*s ", (int)length, name));
}

const char *embed_identifier(struct arena *arena, const char *name) {
    return is_reserved(arena, name) ? arena_printf(arena, "%s_", name) : name;
}
