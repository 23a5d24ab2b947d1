// The simulated device's settings, from C or from OPGEN_SIM, and the statistics.
#include "sim/driver/driver.h"

#include <limits.h>
#include <stdlib.h>

// X(name, default, least, most)
#define SETTINGS(X)                                                                                \
    X(devices, 1, 0, MAX_DEVICES)                                                                  \
    X(arch, 90, 50, 999)                                                                           \
    X(driver, 13000, 10000, 99990)                                                                 \
    X(multiprocessors, 4, 1, 1024)                                                                 \
    X(threads, 1024, 32, 2048)                                                                     \
    X(blocks, 32, 1, 64)                                                                           \
    X(registers, 65536, 4096, 1 << 20)                                                             \
    X(shared, 48 * 1024, 0, 1 << 20)                                                               \
    X(cooperative, 1, 0, 1)                                                                        \
    X(pools, 1, 0, 1)                                                                              \
    X(memory, 4096, 1, 1 << 20)                                                                    \
    X(races, 1, 0, 1)                                                                              \
    X(seed, 1, 0, INT_MAX)

static const struct setting {
    const char *name;
    size_t offset;
    int initial, least, most;
} settings[] = {
#define X(name, initial, least, most)                                                              \
    {#name, offsetof(struct sim_config, name), initial, least, most},
    SETTINGS(X)
#undef X
};

struct sim_config sim_config;
struct sim_statistics sim_totals;
static bool configured;

static int *field(struct sim_config *config, const struct setting *setting) {
    return (int *)((char *)config + setting->offset);
}

static _Noreturn void refuse_value(const struct setting *setting) {
    sim_fail(SIM_INVALID_VALUE, "OPGEN_SIM: %s must be a whole number from %d to %d", setting->name,
             setting->least, setting->most);
}

static const struct setting *setting_named(const char *name, size_t length) {
    for (int i = 0; i < COUNT_OF(settings); i++)
        if (strlen(settings[i].name) == length && !memcmp(settings[i].name, name, length))
            return &settings[i];
#define X(name, ...) " " #name
    sim_fail(SIM_INVALID_VALUE, "OPGEN_SIM: there is no setting '%.*s'; there are" SETTINGS(X),
             length < 40 ? (int)length : 40, name);
#undef X
}

// Reads one NAME=VALUE, and gives its end.
static const char *read_setting(struct sim_config *config, const char *text) {
    size_t length = strcspn(text, "=, ");
    const struct setting *setting = setting_named(text, length);
    if (text[length] != '=')
        refuse_value(setting);
    char *end;
    long long value = strtoll(text + length + 1, &end, 10);
    if (end == text + length + 1 || !strchr(", ", *end) || value < 0 || value > INT_MAX)
        refuse_value(setting);
    *field(config, setting) = (int)value;
    return end;
}

static struct sim_config read_settings(const char *text) {
    struct sim_config config;
    for (int i = 0; i < COUNT_OF(settings); i++)
        *field(&config, &settings[i]) = settings[i].initial;
    while (text && *(text += strspn(text, ", ")))
        text = read_setting(&config, text);
    return config;
}

static void adopt(struct sim_config config) {
    for (const struct setting *s = settings; s < settings + COUNT_OF(settings); s++)
        if (*field(&config, s) < s->least || *field(&config, s) > s->most)
            refuse_value(s);
    sim_config = config;
    configured = true;
}

void sim_read_environment(void) {
    if (!configured)
        adopt(read_settings(getenv("OPGEN_SIM")));
}

struct sim_config sim_configuration(void) {
    jmp_buf *failure = sim_enter();
    if (!setjmp(*failure))
        sim_read_environment();
    struct sim_config config = configured ? sim_config : read_settings(NULL);
    sim_leave();
    return config;
}

bool sim_configure(const struct sim_config *config) {
    jmp_buf *failure = sim_enter();
    if (!setjmp(*failure))
        adopt(*config);
    return sim_leave() == SIM_SUCCESS;
}

bool sim_configure_text(const char *text) {
    jmp_buf *failure = sim_enter();
    if (!setjmp(*failure))
        adopt(read_settings(text ? text : getenv("OPGEN_SIM")));
    return sim_leave() == SIM_SUCCESS;
}

struct sim_statistics sim_statistics(void) {
    sim_enter();
    struct sim_statistics statistics = sim_totals;
    sim_leave();
    return statistics;
}
