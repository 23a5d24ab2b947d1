#include "harness.h"

#include <stdio.h>
#include <string.h>

void assert_succeeded(int result, const char *file, int line) {
    if (result) {
        print_error("error %d: %s\n", result, sim_report());
        _fail(file, line);
    }
}

void assert_failed(int result, int code, const char *text, const char *file, int line) {
    const char *report = "";
    cuGetErrorString(result, &report);
    if (result != code || !strstr(report, text)) {
        print_error("expected %d with '%s', got %d with '%s'\n", code, text, result, report);
        _fail(file, line);
    }
}

int open_context(void **state) {
    return !sim_configure_text("") || cuInit(0) || cuCtxCreate_v2(state, 0, 0);
}

int close_context(void **state) {
    return cuCtxDestroy_v2(*state);
}

const char *kernel_text(const char *directives, const char *body) {
    static _Thread_local char text[8192];
    snprintf(text, sizeof text,
             ".version 8.1\n.target sm_90\n.address_size 64\n"
             ".extern .shared .align 16 .b8 smem[];\n"
             ".visible .entry k(.param .align 8 .b8 args[24]) %s {"
             ".reg .pred %%p<10>; .reg .b16 %%h<10>; .reg .b32 %%r<10>, %%t, %%n, %%g, %%s, %%st;"
             ".reg .b64 %%d<10>, %%a, %%b, %%c, %%at, %%bt;"
             "ld.param.b64 %%a,[args]; ld.param.b64 %%b,[args+8]; ld.param.b64 %%c,[args+16];"
             "mov.u32 %%t,%%tid.x; mov.u32 %%n,%%ctaid.x; mov.u32 %%g,%%ntid.x; mov.u32 %%s,smem;"
             "mad.lo.u32 %%g,%%n,%%g,%%t; mad.lo.u32 %%st,%%t,4,%%s;"
             "mad.wide.u32 %%at,%%g,4,%%a; mad.wide.u32 %%bt,%%g,4,%%b;\n"
             "%s\nret;\n}\n",
             directives, body);
    return text;
}

void *load_kernel(const char *body) {
    void *module, *function;
    OK(cuModuleLoadData(&module, kernel_text("", body)));
    OK(cuModuleGetFunction(&function, module, "k"));
    return function;
}

int launch(void *function, struct shape shape, cu_address a, cu_address b, cu_address c) {
    cu_address args[] = {a, b, c};
    struct cu_launch_attribute attributes[] = {{2, {shape.cooperative}}, {6, {shape.programmatic}}};
    struct cu_launch_config config = {{shape.grid, 1, 1}, {shape.block, 1, 1}, shape.shared,
                                      shape.stream,       attributes,          2};
    return cuLaunchKernelEx(&config, function, (void *[]){args}, NULL);
}

int run(const char *body, struct shape shape, cu_address a, cu_address b, cu_address c) {
    return launch(load_kernel(body), shape, a, b, c);
}

cu_address unwritten(size_t words) {
    cu_address address;
    OK(cuMemAlloc_v2(&address, 4 * words));
    return address;
}

cu_address zeros(size_t words) {
    cu_address address = unwritten(words);
    OK(cuMemsetD32_v2(address, 0, words));
    return address;
}

cu_address counting(size_t words) {
    cu_address address = zeros(words);
    for (uint32_t i = 0; i < words; i++)
        WORDS(address)[i] = i;
    return address;
}
