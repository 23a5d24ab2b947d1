// Points the runtime at the GPU or at the simulator that is linked into this program.
#include "cli/cli.h"

#include "machine/module.h"
#include "runtime/driver.h"
#include "sim/sim.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static enum device_kind use_simulator(void) {
    must(og_driver_use(sim_get_proc_address));
    return DEVICE_SIM;
}

static enum device_kind use_default(void) {
    struct og_device device;
    char name[OG_DEVICE_NAME_BYTES];
    if (og_driver_use_gpu() == OPGEN_OK && og_current_device(&device, name) == OPGEN_OK) {
        fprintf(stderr, "opgen: using the GPU, %s\n", name);
        return DEVICE_GPU;
    }
    fputs("opgen: found no GPU; using the simulator (--device sim)\n", stderr);
    return use_simulator();
}

enum device_kind choose_device(struct cli *cli) {
    const char *flag = option_value(cli, OPTION_DEVICE);
    const char *name = flag ? flag : getenv("OPGEN_DEVICE");
    if (!name || !*name)
        return use_default();
    if (strcmp(name, "sim") == 0)
        return use_simulator();
    if (strcmp(name, "gpu") == 0) {
        must(og_driver_use_gpu());
        return DEVICE_GPU;
    }
    bool takes_reference = flag && cli->command->bit == FOR_RUN;
    if (takes_reference && strcmp(name, "ref") == 0)
        return DEVICE_REF;
    fail(STATUS_USAGE, "%s is '%s'; choose from gpu, sim%s", flag ? "--device" : "OPGEN_DEVICE",
         name, takes_reference ? ", ref" : "");
}

int device_arch(void) {
    struct og_device device;
    must(og_current_device(&device, NULL));
    // A GPU that opgen does not know runs the PTX of an older one.
    for (int arch = device.arch; arch > 0; arch--)
        if (m_arch_version(arch))
            return arch;
    fail(STATUS_DEVICE, "the device is sm_%d, which is older than opgen's targets", device.arch);
}
