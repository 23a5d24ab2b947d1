// opgen._core: the compiler, the runtime and the short path of a call, on Python's stable ABI.
// A function that returns NULL or false has set a Python exception. _core.pyi describes the module.
#ifndef OPGEN_PYTHON_CORE_H
#define OPGEN_PYTHON_CORE_H

#define Py_LIMITED_API 0x030a0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "abi/signature.h"

#define MODULE_CAPSULE "opgen.module"
#define SIGNATURE_CAPSULE "opgen.signature"
#define CALLER_CAPSULE "opgen.caller"

// A function of the module. Each checks its count of arguments, unless it parses a tuple.
#define FAST_FUNCTION(name) PyObject *name(PyObject *self, PyObject *const *args, Py_ssize_t count)
#define TUPLE_FUNCTION(name) PyObject *name(PyObject *self, PyObject *args)

enum {
    HOST = -1,      // the device of a tensor in the host's memory
    NO_DEVICE = -2, // no tensor has been seen yet
    MAX_TYPE_PARAMS = 8,
    MAX_VALUES = OG_MAX_PARAMS + MAX_TYPE_PARAMS,
};

// core.c

extern PyObject *opgen_exception;

// Raises opgen.Error with the runtime's message, unless the status is OPGEN_OK.
bool succeeded(opgen_status status);
PyObject *integer_tuple(const int64_t *numbers, int count);

// modules.c

TUPLE_FUNCTION(core_load);
TUPLE_FUNCTION(core_check);
TUPLE_FUNCTION(core_compile);

// arguments.c

// What the calls of one op share. An op's *values* are its parameters, then its type parameters.
struct caller {
    PyObject *owner;   // of the signatures
    PyObject *places;  // of the values, by name
    PyObject *kernels; // the modules that calls have used, by instance and device
    PyObject *layouts; // of the outputs, by describe_call()
    opgen_options options;
    bool has_stream;
    int input_count, param_count, value_count, instance_count;
    const struct og_signature *signatures[];
};

struct call {
    const struct caller *caller;
    PyObject *op;
    PyObject *values[MAX_VALUES]; // borrowed; NULL if left out, True for an output to allocate
    int device, instance;
    size_t arg_count;
    opgen_arg args[MAX_VALUES];
    opgen_tensor tensors[OG_MAX_PARAMS];
    opgen_axes axes[OG_MAX_PARAMS];
    uint64_t free_scalars; // those of `args` that decide no shape and no instance, a bit each
    uint32_t given;        // the tensors that are among `args`, a bit each
};

static inline const struct og_param *param_of(const struct call *call, int index) {
    return &call->caller->signatures[0]->params[index];
}

static inline bool is_to_allocate(const struct call *call, int index) {
    return index >= call->caller->input_count && call->values[index] == Py_True;
}

static inline bool has_tensor(const struct call *call, int index) {
    return call->values[index] && param_of(call, index)->kind == OG_TENSOR &&
           !is_to_allocate(call, index);
}

TUPLE_FUNCTION(core_caller);
// Starts from a caller, an op and the tuple of all values.
bool begin_call(struct call *call, PyObject *const *args, Py_ssize_t count, Py_ssize_t expected);
// Starts from a caller, an op, and the tuple and the dict that it was called with.
bool bind_call(struct call *call, PyObject *const *args, Py_ssize_t count);
// A list becomes a tuple, since the caller may change it before the backward pass.
PyObject *values_tuple(const struct call *call);
// Puts the names of the op and of its value `index` before the message of a pending TypeError.
bool blame(const struct call *call, int index);
bool set_rank(opgen_tensor *tensor, Py_ssize_t rank);
// Reads two tuples of integers into the tensor's rank, shape and strides.
bool read_layout(PyObject *shape, PyObject *strides, opgen_tensor *tensor);
// Makes an argument of `call->tensors[index]`.
void add_tensor(struct call *call, int index);
// Makes arguments of the values that are no tensors.
bool add_settings(struct call *call);
// Two sets of values, a bit each: those that are present, and those that are to be allocated.
void describe_presence(const struct call *call, uint64_t sets[2]);
// Bytes that hold all that decides the instance and the layouts of the outputs.
PyObject *describe_call(const struct call *call);
// Sets `call->instance` from the arguments so far.
bool choose_instance(struct call *call);
// Fills in `call->tensors[index]` for an output, but for its address.
bool infer_output(struct call *call, int index);
FAST_FUNCTION(core_infer);
FAST_FUNCTION(core_launch);

// device.c

// Runs the call on `call->device`. Tensors on the HOST are copied to the device and back.
bool launch(struct call *call, void *stream);
TUPLE_FUNCTION(core_arch);
TUPLE_FUNCTION(core_preload);
TUPLE_FUNCTION(core_is_capturing);
TUPLE_FUNCTION(core_order);
TUPLE_FUNCTION(core_synchronize);

// tensors.c

TUPLE_FUNCTION(core_use_torch);

// torch.c

FAST_FUNCTION(core_call);
FAST_FUNCTION(core_invoke);
FAST_FUNCTION(core_run);

// autograd.c

FAST_FUNCTION(core_forward);
FAST_FUNCTION(core_backward);

#endif
