// The exported functions, and finding them by name.
#include "sim/driver/api.h"

#include "sim/driver/driver.h"

#define X(name, suffix, since, parameters, arguments)                                              \
    int cu##name##suffix parameters {                                                              \
        jmp_buf *failure = sim_enter();                                                            \
        if (!setjmp(*failure)) {                                                                   \
            sim_read_environment();                                                                \
            do_##name##suffix arguments;                                                           \
        }                                                                                          \
        return sim_leave();                                                                        \
    }
SIM_CALLS(X)
#undef X

int cuGetErrorString(int result, const char **text) {
    *text = sim_result_text(result);
    return *text ? SIM_SUCCESS : SIM_INVALID_VALUE;
}

int cuGetErrorName(int result, const char **name) {
    *name = sim_result_name(result);
    return *name ? SIM_SUCCESS : SIM_INVALID_VALUE;
}

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
                        void *status) {
    return sim_get_proc_address(name, function, version, flags, status);
}

#define ENTRY(name, suffix, since, ...) {"cu" #name, since, (void (*)(void))cu##name##suffix},
static const struct entry {
    const char *name;
    int since;
    void (*function)(void);
} entries[] = {ENTRY(GetErrorString, , 0, ) ENTRY(GetErrorName, , 0, )
                   ENTRY(GetProcAddress, _v2, 12000, ) SIM_CALLS(ENTRY)};

int sim_get_proc_address(const char *name, void **function, int cuda_version, uint64_t flags,
                         void *status) {
    (void)flags;
    *function = NULL;
    for (int i = 0; i < COUNT_OF(entries); i++)
        if (entries[i].since <= cuda_version && !strcmp(entries[i].name, name))
            memcpy(function, &entries[i].function, sizeof *function);
    if (status)
        *(int *)status = !*function;
    return SIM_SUCCESS;
}
