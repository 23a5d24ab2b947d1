// The short path of a call: plain PyTorch tensors, which nothing is tracing.
//
// PyTorch's dispatcher would cost more than the launch, so this reads the tensors, allocates the
// outputs and launches by itself. It links no part of PyTorch. A call that autograd must record
// goes to autograd.c, and any other that is not plain to the op's `_dispatch`.
#include "pytorch.h"

enum { MAX_REMEMBERED_LAYOUTS = 8192 }; // as many as the runtime keeps plans

static bool read_arguments(struct call *call) {
    for (int i = 0; i < call->caller->param_count; i++) {
        if (!has_tensor(call, i))
            continue;
        if (!read_tensor(call, i))
            return false;
        add_tensor(call, i);
    }
    if (!call->given)
        PyErr_Format(PyExc_TypeError, "%R was given no tensor", call->op);
    return call->given && add_settings(call);
}

// For each output to allocate, its shape, strides and dtype, and None for the others. Then the
// instance.
static PyObject *infer_layouts(struct call *call) {
    int first = call->caller->input_count, end = call->caller->param_count;
    PyObject *layouts = choose_instance(call) ? PyTuple_New(end - first + 1) : NULL;
    for (int i = first; layouts && i <= end; i++) {
        const opgen_tensor *tensor = &call->tensors[i];
        PyObject *item = NULL;
        if (i == end)
            item = PyLong_FromLong(call->instance);
        else if (!is_to_allocate(call, i))
            item = Py_NewRef(Py_None);
        else if (infer_output(call, i))
            item = Py_BuildValue("NNO", integer_tuple(tensor->shape, tensor->rank),
                                 integer_tuple(tensor->strides, tensor->rank),
                                 PyTuple_GetItem(torch.dtypes, tensor->type));
        if (!item || PyTuple_SetItem(layouts, i - first, item) < 0)
            Py_CLEAR(layouts);
    }
    return layouts;
}

// Inferring costs as much as allocating, so the caller remembers the results.
static PyObject *find_layouts(struct call *call) {
    PyObject *known = call->caller->layouts, *key = describe_call(call);
    PyObject *layouts = key ? Py_XNewRef(PyDict_GetItem(known, key)) : NULL;
    if (key && !layouts) {
        if (PyDict_Size(known) >= MAX_REMEMBERED_LAYOUTS)
            PyDict_Clear(known);
        layouts = infer_layouts(call);
        if (layouts && PyDict_SetItem(known, key, layouts) < 0)
            Py_CLEAR(layouts);
    }
    Py_XDECREF(key);
    return layouts;
}

// The function that takes a layout, or NULL if the call's GPU is not the current one.
static PyObject *find_allocator(const struct call *call) {
    if (call->device == HOST)
        return torch.empty_on_host;
    return take(result_of(torch.current_device)) == call->device ? torch.empty_on_current : NULL;
}

static PyObject *allocate(struct call *call, int index, PyObject *allocator, PyObject *layout) {
    if (PyErr_Occurred())
        return NULL;
    PyObject *made = allocator ? PyObject_Call(allocator, layout, NULL)
                               : PyObject_CallFunction(torch.empty_on, "iO", call->device, layout);
    opgen_tensor *tensor = &call->tensors[index];
    *tensor = (opgen_tensor){.data = (void *)(uintptr_t)take(method(made, torch.data_ptr)),
                             .type = call->caller->signatures[call->instance]->params[index].type};
    if (!read_layout(PyTuple_GetItem(layout, 0), PyTuple_GetItem(layout, 1), tensor))
        Py_CLEAR(made);
    add_tensor(call, index);
    return made;
}

// Autograd notices by its version that a tensor which it saved has been changed.
static bool raise_versions(const struct call *call) {
    for (int i = 0; i < call->caller->param_count; i++) {
        if (!param_of(call, i)->written || !has_tensor(call, i))
            continue;
        PyObject *done = PyObject_CallFunction(torch.increment_version, "((O))", call->values[i]);
        if (!done)
            return false;
        Py_DECREF(done);
    }
    return true;
}

static void *stream_of(const struct call *call) {
    if (call->caller->has_stream || call->device == HOST)
        return call->caller->options.stream;
    PyObject *device = PyLong_FromLong(call->device);
    void *stream = (void *)(uintptr_t)take(method(device, torch.current_stream));
    Py_XDECREF(device);
    return stream;
}

// Takes over the reference to the layouts. Gives all the outputs, with None for those left out.
static PyObject *run(struct call *call, PyObject *layouts) {
    int first = call->caller->input_count, end = call->caller->param_count;
    call->instance = (int)PyLong_AsLong(PyTuple_GetItem(layouts, end - first));
    PyObject *allocator = find_allocator(call), *outputs = PyTuple_New(end - first);
    for (int i = first; outputs && i < end; i++) {
        PyObject *output = is_to_allocate(call, i)
                               ? allocate(call, i, allocator, PyTuple_GetItem(layouts, i - first))
                               : Py_NewRef(call->values[i] ? call->values[i] : Py_None);
        if (!output || PyTuple_SetItem(outputs, i - first, output) < 0)
            Py_CLEAR(outputs);
    }
    Py_DECREF(layouts);
    if (!outputs)
        return NULL;
    void *stream = stream_of(call);
    if (PyErr_Occurred() || !launch(call, stream) || !raise_versions(call))
        Py_CLEAR(outputs);
    return outputs;
}

static bool is_plain(const struct call *call) {
    bool any = false;
    for (int i = 0; i < call->caller->param_count; i++) {
        if (!has_tensor(call, i))
            continue;
        PyObject *type = (PyObject *)Py_TYPE(call->values[i]);
        if (type != torch.tensor && type != torch.parameter)
            return false;
        any = true;
    }
    for (Py_ssize_t i = 0; any && i < PyTuple_Size(torch.tracers); i++)
        if (take(result_of(PyTuple_GetItem(torch.tracers, i))))
            return false;
    return any && !PyErr_Occurred() &&
           take(PyObject_GetAttr(torch.forward_ad, torch._current_level)) < 0;
}

// The tensors whose gradients autograd wants, a bit each.
static uint32_t find_tracked(const struct call *call) {
    uint32_t tracked = 0;
    if (!take(result_of(torch.is_grad_enabled)))
        return 0;
    for (int i = 0; i < call->caller->param_count; i++)
        if (has_tensor(call, i) && take(attribute(call->values[i], torch.requires_grad)))
            tracked |= 1U << i;
    return tracked;
}

// Under autocast the tensors' types may not fit yet, and autograd must see the casts.
static bool needs_casts(struct call *call) {
    if (!take(result_of(torch.is_autocast_enabled)))
        return false;
    uint32_t given = 0;
    for (int i = 0; i < call->caller->param_count; i++)
        if (has_tensor(call, i) && read_tensor_type(call->values[i], &call->tensors[i]))
            given |= 1U << i;
    bool fits = false;
    for (int k = 0; k < call->caller->instance_count && !fits; k++) {
        fits = true;
        for (uint32_t rest = given; rest;) {
            int i = og_take_lowest(&rest);
            fits &= call->tensors[i].type == call->caller->signatures[k]->params[i].type;
        }
    }
    return !fits;
}

// This drops the short path's error. The long path either handles the call, as it does one that
// needs autocast, or raises the error again.
static PyObject *dispatch(const struct call *call) {
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception))
        return NULL;
    PyErr_Clear();
    return PyObject_CallMethod(call->op, "_dispatch", "(N)", values_tuple(call));
}

PyObject *run_plain(struct call *call) {
    PyObject *layouts = read_arguments(call) ? find_layouts(call) : NULL;
    return layouts ? run(call, layouts) : dispatch(call);
}

PyObject *invoke(struct call *call) {
    if (!is_plain(call))
        return dispatch(call);
    uint32_t tracked = find_tracked(call);
    if (!tracked)
        return run_plain(call);
    return needs_casts(call) ? dispatch(call) : record(call, tracked);
}

FAST_FUNCTION(core_invoke) {
    (void)self;
    struct call call;
    return begin_call(&call, args, count, 3) ? invoke(&call) : NULL;
}

FAST_FUNCTION(core_run) {
    (void)self;
    struct call call;
    bool is_read = begin_call(&call, args, count, 3) && read_arguments(&call);
    PyObject *layouts = is_read ? find_layouts(&call) : NULL;
    return layouts ? run(&call, layouts) : NULL;
}

// Gives the only output, a tuple of those that are present, or None.
FAST_FUNCTION(core_call) {
    (void)self;
    struct call call;
    PyObject *outputs = bind_call(&call, args, count) ? invoke(&call) : NULL;
    if (!outputs)
        return NULL;
    PyObject *present[OG_MAX_PARAMS] = {Py_None};
    int found = 0;
    for (int i = call.caller->input_count; i < call.caller->param_count; i++)
        if (call.values[i])
            present[found++] = PyTuple_GetItem(outputs, i - call.caller->input_count);
    PyObject *result = PyErr_Occurred() ? NULL
                       : found > 1      ? PyTuple_New(found)
                                        : Py_NewRef(*present);
    for (int i = 0; result && found > 1 && i < found; i++)
        PyTuple_SetItem(result, i, Py_NewRef(present[i]));
    Py_DECREF(outputs);
    return result;
}
