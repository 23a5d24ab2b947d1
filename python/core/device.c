// Runs a call on its tensors' device, and lends the device those that are in the host's memory.
#include "core.h"

#include "bind/bind.h"
#include "runtime/driver.h"

#include <stdatomic.h>

enum { MAX_DEVICES = 1024, EVENT_WITHOUT_TIMING = 2, COPY_ALIGNMENT = 256 };

// Like the frameworks, this keeps a primary context for the life of the process.
static opgen_status find_primary(int device, void **context) {
    static _Atomic(void *) primaries[MAX_DEVICES];
    int handle = 0;
    if (device >= MAX_DEVICES)
        return og_fail(OPGEN_NO_DEVICE, "there is no GPU %d", device);
    *context = primaries[device];
    if (*context)
        return OPGEN_OK;
    OG_TRY(OG_CU(DeviceGet, &handle, device));
    OG_TRY(OG_CU(DevicePrimaryCtxRetain, context, handle));
    primaries[device] = *context;
    return OPGEN_OK;
}

// Keeps the thread's context if it is on `device`, as a green one may be. A call on the HOST's
// tensors takes any device.
static opgen_status enter_device(struct og_scope *scope, int device) {
    int current = 0;
    *scope = (struct og_scope){0};
    OG_TRY(og_driver_open());
    OG_TRY(OG_CU(CtxGetCurrent, &scope->context));
    if (scope->context)
        OG_TRY(OG_CU(CtxGetDevice, &current));
    if (scope->context && (device < 0 || device == current))
        return OPGEN_OK;
    OG_TRY(find_primary(device < 0 ? 0 : device, &scope->context));
    OG_TRY(OG_CU(CtxPushCurrent, scope->context));
    scope->borrowed = true;
    return OPGEN_OK;
}

// The host's bytes [low, high), and where they lie on the device.
struct region {
    uintptr_t low, high;
    char *memory, *copy;
};

struct loan {
    int count;
    struct region regions[OG_MAX_PARAMS]; // disjoint
    struct region spans[OG_MAX_PARAMS];   // of each tensor; empty if it has no elements
};

static void add_region(struct loan *loan, struct region added) {
    for (int i = 0; i < loan->count;) {
        struct region other = loan->regions[i];
        if (other.low >= added.high || added.low >= other.high) {
            i++;
            continue;
        }
        added.low = other.low < added.low ? other.low : added.low;
        added.high = other.high > added.high ? other.high : added.high;
        loan->regions[i] = loan->regions[--loan->count];
    }
    loan->regions[loan->count++] = added;
}

// The copies overlap and are aligned as the originals are, so the call behaves as on the device.
static opgen_status lend(struct call *call, struct loan *loan) {
    struct og_binding binding;
    OG_TRY(
        og_bind(call->caller->signatures[call->instance], call->args, call->arg_count, &binding));
    for (int i = 0; i < call->caller->param_count; i++) {
        struct og_span span = {0};
        if (!(call->given >> i & 1) || !og_tensor_span(&call->tensors[i], &span) || !span.high)
            continue;
        uintptr_t data = (uintptr_t)call->tensors[i].data;
        loan->spans[i] =
            (struct region){.low = data + (uintptr_t)span.low, .high = data + (uintptr_t)span.high};
        add_region(loan, loan->spans[i]);
    }
    for (struct region *region = loan->regions; region < loan->regions + loan->count; region++) {
        size_t skew = region->low % COPY_ALIGNMENT, size = region->high - region->low;
        OG_TRY(opgen_malloc((void **)&region->memory, skew + size));
        region->copy = region->memory + skew;
        OG_TRY(opgen_copy_to_device(region->copy, (void *)region->low, size));
        for (int i = 0; i < call->caller->param_count; i++) {
            struct region *span = &loan->spans[i];
            opgen_tensor *tensor = &call->tensors[i];
            if (span->low < region->low || span->low >= region->high)
                continue;
            span->copy = region->copy + (span->low - region->low);
            tensor->data = span->copy + ((uintptr_t)tensor->data - span->low);
            tensor->buffer = NULL;
            tensor->buffer_size = 0;
        }
    }
    return OPGEN_OK;
}

static opgen_status queue(struct call *call, opgen_module *module, void *stream) {
    opgen_options options = call->caller->options;
    options.stream = stream;
    return opgen_call(module, call->caller->signatures[0]->name, call->args, call->arg_count,
                      &options);
}

static void copy_elements(const opgen_tensor *view, int dimension, char *to, const char *from) {
    int size = og_type_size(view->type);
    if (dimension == view->rank) {
        memcpy(to, from, (size_t)size);
        return;
    }
    for (int64_t i = 0; i < view->shape[dimension]; i++) {
        int64_t offset = i * view->strides[dimension] * size;
        copy_elements(view, dimension + 1, to + offset, from + offset);
    }
}

// The gaps in a view are left alone, since another thread may be writing what lies there.
static opgen_status copy_back(const opgen_tensor *view, const struct region *span) {
    size_t size = span->high - span->low, filled = (size_t)og_type_size(view->type);
    for (int d = 0; d < view->rank; d++)
        filled *= (size_t)view->shape[d];
    if (filled == size)
        return opgen_copy_to_host((void *)span->low, span->copy, size);
    char *whole = malloc(size);
    if (!whole)
        return og_no_memory();
    ptrdiff_t origin = (char *)view->data - span->copy;
    opgen_status status = opgen_copy_to_host(whole, span->copy, size);
    if (status == OPGEN_OK)
        copy_elements(view, 0, (char *)span->low + origin, whole + origin);
    free(whole);
    return status;
}

static opgen_status run_on_copies(struct call *call, opgen_module *module, struct loan *loan) {
    OG_TRY(lend(call, loan));
    OG_TRY(queue(call, module, NULL));
    OG_TRY(opgen_synchronize(NULL));
    for (int i = 0; i < call->caller->param_count; i++)
        if (param_of(call, i)->written && loan->spans[i].copy)
            OG_TRY(copy_back(&call->tensors[i], &loan->spans[i]));
    return OPGEN_OK;
}

static opgen_status run_from_host(struct call *call, opgen_module *module) {
    struct loan loan = {0};
    opgen_status status = run_on_copies(call, module, &loan);
    for (int i = 0; i < loan.count; i++)
        opgen_free(loan.regions[i].memory);
    return status;
}

// The module that has the call's instance for its device. The caller's cache keeps it.
static opgen_module *find_kernels(const struct call *call) {
    PyObject *key = PyLong_FromLong(((long)call->device + 1) << 20 | call->instance);
    PyObject *module = key ? PyDict_GetItem(call->caller->kernels, key) : NULL;
    if (key && !module) {
        PyObject *made =
            PyObject_CallMethod(call->op, "_kernels", "ii", call->instance, call->device);
        // Another thread may have come first, and be using its module.
        module =
            made ? PyObject_CallMethod(call->caller->kernels, "setdefault", "OO", key, made) : NULL;
        Py_XDECREF(made);
        Py_XDECREF(module);
    }
    Py_XDECREF(key);
    return module ? PyCapsule_GetPointer(module, MODULE_CAPSULE) : NULL;
}

bool launch(struct call *call, void *stream) {
    opgen_module *module = find_kernels(call);
    if (!module)
        return false;
    struct og_scope scope;
    PyThreadState *thread = PyEval_SaveThread();
    opgen_status status = enter_device(&scope, call->device);
    if (status == OPGEN_OK)
        status = call->device == HOST ? run_from_host(call, module) : queue(call, module, stream);
    og_scope_leave(&scope);
    PyEval_RestoreThread(thread);
    return succeeded(status);
}

// Leaves the scope, and gives `result` or raises the status.
static PyObject *conclude(const struct og_scope *scope, opgen_status status, long result) {
    og_scope_leave(scope);
    return succeeded(status) ? PyLong_FromLong(result) : NULL;
}

TUPLE_FUNCTION(core_arch) {
    (void)self;
    int index = 0;
    struct og_scope scope;
    struct og_device device = {0};
    if (!PyArg_ParseTuple(args, "i", &index))
        return NULL;
    opgen_status status = enter_device(&scope, index);
    if (status == OPGEN_OK)
        status = og_current_device(&device, NULL);
    return conclude(&scope, status, device.arch);
}

TUPLE_FUNCTION(core_preload) {
    (void)self;
    PyObject *capsule = NULL;
    const char *op = NULL;
    if (!PyArg_ParseTuple(args, "Os", &capsule, &op))
        return NULL;
    opgen_module *module = PyCapsule_GetPointer(capsule, MODULE_CAPSULE);
    if (!module)
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    opgen_status status = opgen_module_preload(module, op);
    PyEval_RestoreThread(thread);
    return succeeded(status) ? Py_NewRef(Py_None) : NULL;
}

static opgen_status is_capturing(void *stream, int *capturing) {
    // The default streams cannot be captured, and asking about them can fail during a capture.
    *capturing = 0;
    return (uintptr_t)stream <= 1 ? OPGEN_OK : OG_CU(StreamIsCapturing, stream, capturing);
}

TUPLE_FUNCTION(core_is_capturing) {
    (void)self;
    int device = 0, capturing = 0;
    unsigned long long stream = 0;
    struct og_scope scope;
    if (!PyArg_ParseTuple(args, "iK", &device, &stream))
        return NULL;
    opgen_status status = enter_device(&scope, device);
    if (status == OPGEN_OK)
        status = is_capturing((void *)(uintptr_t)stream, &capturing);
    return conclude(&scope, status, capturing);
}

// A graph cannot wait for work outside it. It runs later, when its user has ordered the two.
static opgen_status order_streams(void *first, void *then) {
    int first_captured = 0, then_captured = 0;
    void *event = NULL;
    OG_TRY(is_capturing(first, &first_captured));
    OG_TRY(is_capturing(then, &then_captured));
    if (first == then || first_captured != then_captured)
        return OPGEN_OK;
    OG_TRY(OG_CU(EventCreate, &event, EVENT_WITHOUT_TIMING));
    opgen_status status = OG_CU(EventRecord, event, first);
    if (status == OPGEN_OK)
        status = OG_CU(StreamWaitEvent, then, event, 0);
    og_cu.EventDestroy(event);
    return status;
}

TUPLE_FUNCTION(core_order) {
    (void)self;
    int device = 0;
    unsigned long long first = 0, then = 0;
    struct og_scope scope;
    if (!PyArg_ParseTuple(args, "iKK", &device, &first, &then))
        return NULL;
    opgen_status status = enter_device(&scope, device);
    if (status == OPGEN_OK)
        status = order_streams((void *)(uintptr_t)first, (void *)(uintptr_t)then);
    return conclude(&scope, status, 0);
}

TUPLE_FUNCTION(core_synchronize) {
    (void)self;
    int device = 0;
    unsigned long long stream = 0;
    struct og_scope scope;
    if (!PyArg_ParseTuple(args, "iK", &device, &stream))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    opgen_status status = enter_device(&scope, device);
    if (status == OPGEN_OK)
        status = opgen_synchronize((void *)(uintptr_t)stream);
    PyEval_RestoreThread(thread);
    return conclude(&scope, status, 0);
}
