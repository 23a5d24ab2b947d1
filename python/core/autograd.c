// The forward and backward steps of every op's node in autograd's graph.
//
// _autograd.py works out once which value goes where, and this file follows that *route* in each
// call. It calls the route's plan back for what is rare.
#include "pytorch.h"

// The fields of _autograd.Route. Those from TENSORS on are bytes, of which each is a place.
enum field {
    PLAN,
    CALLER,
    OP,
    BACKWARD_CALLER,
    BACKWARD_OP,
    IS_SIMPLE,
    IS_DIRECT,
    TENSORS,
    FORCED,
    FRESH,
    CONSTANT,
    SAVED,
    SETTINGS,
    SHAPED,
    OUTPUTS,
    ARGUMENTS,
    GRADIENTS,
};

enum { PLACE_OF_NONE, PLACE_OF_TRUE, FIRST_PLACE };

// Borrowed objects, among which a route's places choose.
struct state {
    int count;
    PyObject *items[UINT8_MAX + 1];
};

struct places {
    Py_ssize_t count;
    const uint8_t *items;
};

static struct places places_of(PyObject *route, enum field field) {
    char *items = NULL;
    Py_ssize_t count = 0;
    PyBytes_AsStringAndSize(PyTuple_GetItem(route, field), &items, &count);
    return (struct places){count, (const uint8_t *)items};
}

static void start_state(struct state *state) {
    state->items[PLACE_OF_NONE] = Py_None;
    state->items[PLACE_OF_TRUE] = Py_True;
    state->count = FIRST_PLACE;
}

static void add_items(struct state *state, PyObject *const *items, Py_ssize_t count) {
    for (Py_ssize_t i = 0; i < count && state->count <= UINT8_MAX; i++)
        state->items[state->count++] = items[i] ? items[i] : Py_None;
}

static bool add_tuple(struct state *state, PyObject *tuple) {
    Py_ssize_t count = tuple ? PyTuple_Size(tuple) : -1;
    for (Py_ssize_t i = 0; i < count && state->count <= UINT8_MAX; i++)
        state->items[state->count++] = PyTuple_GetItem(tuple, i);
    return count >= 0;
}

static PyObject *item_at(const struct state *state, int place) {
    return place < state->count ? state->items[place] : Py_None;
}

static PyObject *pick(const struct state *state, PyObject *route, enum field field) {
    struct places places = places_of(route, field);
    PyObject *picked = PyErr_Occurred() ? NULL : PyTuple_New(places.count);
    for (Py_ssize_t i = 0; picked && i < places.count; i++)
        PyTuple_SetItem(picked, i, Py_NewRef(item_at(state, places.items[i])));
    return picked;
}

// Takes over the reference to `tuple`.
static PyObject *pick_from(PyObject *tuple, PyObject *route, enum field field) {
    struct state state;
    start_state(&state);
    PyObject *picked = add_tuple(&state, tuple) ? pick(&state, route, field) : NULL;
    Py_XDECREF(tuple);
    return picked;
}

// Takes over the reference to `value`.
static bool set_attribute(PyObject *object, PyObject *name, PyObject *value) {
    bool is_set = value && PyObject_SetAttr(object, name, value) == 0;
    Py_XDECREF(value);
    return is_set;
}

// ---- Forward

// Keeps a (shape, dtype) pair in place of each tensor whose elements the backward op does not read.
// A leaf is kept as it is, since the graph holds it anyway. A pair clears `*is_direct`, because the
// plan's complete() must turn it back into a tensor.
static PyObject *keep_shapes(const struct state *state, PyObject *route, bool *is_direct) {
    PyObject *shapes = pick(state, route, SHAPED);
    for (Py_ssize_t i = 0; shapes && i < PyTuple_Size(shapes); i++) {
        PyObject *tensor = PyTuple_GetItem(shapes, i);
        if (take(attribute(tensor, torch.requires_grad)) && take(attribute(tensor, torch.is_leaf)))
            continue;
        *is_direct = false;
        PyObject *shape = attribute(tensor, torch.shape);
        PyObject *pair = Py_BuildValue("NN", shape, attribute(tensor, torch.dtype));
        if (!pair || PyTuple_SetItem(shapes, i, pair) < 0)
            Py_CLEAR(shapes);
    }
    return shapes;
}

static bool keep_call(PyObject *context, const struct state *state, PyObject *route) {
    bool is_direct = PyTuple_GetItem(route, IS_DIRECT) == Py_True;
    PyObject *settings = pick(state, route, SETTINGS);
    PyObject *shapes = keep_shapes(state, route, &is_direct);
    PyObject *kept =
        shapes ? PyTuple_Pack(4, route, is_direct ? Py_True : Py_False, settings, shapes) : NULL;
    Py_XDECREF(settings);
    Py_XDECREF(shapes);
    return set_attribute(context, torch.call, kept);
}

static bool mark_constants(PyObject *context, const struct state *state, PyObject *route) {
    if (!places_of(route, CONSTANT).count)
        return true;
    PyObject *done = PyObject_CallMethod(PyTuple_GetItem(route, PLAN), "mark_constants", "ON",
                                         context, pick(state, route, CONSTANT));
    Py_XDECREF(done);
    return done != NULL;
}

// Takes autograd's context, a tuple of the route, the function that runs the op and the values, and
// then the call's tensors. The function is None for a plain call.
FAST_FUNCTION(core_forward) {
    (void)self;
    PyObject *route = NULL, *function = NULL, *values = NULL;
    if (!PyArg_UnpackTuple(count > 1 ? args[1] : Py_None, "forward", 3, 3, &route, &function,
                           &values))
        return NULL;
    struct call call;
    PyObject *const begun[] = {PyTuple_GetItem(route, CALLER), PyTuple_GetItem(route, OP), values};
    if (!begin_call(&call, begun, 3, 3))
        return NULL;
    struct places tensors = places_of(route, TENSORS), forced = places_of(route, FORCED);
    for (Py_ssize_t i = 0; i < tensors.count && i + 2 < count; i++)
        call.values[tensors.items[i]] = args[i + 2];
    for (Py_ssize_t i = 0; i < forced.count; i++)
        call.values[forced.items[i]] = Py_True;
    PyObject *outputs = function == Py_None
                            ? run_plain(&call)
                            : PyObject_CallFunction(function, "(N)", values_tuple(&call));
    struct state state;
    start_state(&state);
    add_items(&state, call.values, call.caller->value_count);
    // The two attributes are what save_for_backward() and set_materialize_grads() set.
    bool is_kept = add_tuple(&state, outputs) &&
                   set_attribute(args[0], torch.to_save, pick(&state, route, SAVED)) &&
                   set_attribute(args[0], torch.materialize_grads, Py_NewRef(Py_False)) &&
                   keep_call(args[0], &state, route) && mark_constants(args[0], &state, route);
    PyObject *fresh = is_kept ? pick(&state, route, FRESH) : NULL;
    Py_XDECREF(outputs);
    return fresh;
}

// Autograd has a plan for each choice of the values that are tracked, present and to be allocated.
static PyObject *find_route(const struct call *call, PyObject *values, uint32_t tracked) {
    uint64_t words[3] = {tracked};
    describe_presence(call, words + 1);
    PyObject *key = PyBytes_FromStringAndSize((const char *)words, sizeof words);
    PyObject *known = key ? PyObject_GetAttr(call->op, torch._routes) : NULL;
    PyObject *route = known ? Py_XNewRef(PyDict_GetItem(known, key)) : NULL;
    if (known && !route)
        route = PyObject_CallFunction(torch.find_route, "OOIO", call->op, values, tracked, key);
    Py_XDECREF(known);
    Py_XDECREF(key);
    return route;
}

static PyObject *apply(const struct call *call, PyObject *route, PyObject *values) {
    struct places tensors = places_of(route, TENSORS);
    PyObject *first = PyTuple_Pack(3, route, Py_None, values);
    PyObject *args = first ? PyTuple_New(1 + tensors.count) : NULL;
    for (Py_ssize_t i = 0; args && i <= tensors.count; i++)
        PyTuple_SetItem(args, i, Py_NewRef(i ? call->values[tensors.items[i - 1]] : first));
    PyObject *fresh = args ? PyObject_Call(torch.apply, args, NULL) : NULL;
    Py_XDECREF(first);
    Py_XDECREF(args);
    return pick_from(fresh, route, OUTPUTS);
}

PyObject *record(const struct call *call, uint32_t tracked) {
    PyObject *values = PyErr_Occurred() ? NULL : values_tuple(call), *outputs = NULL;
    PyObject *route = values ? find_route(call, values, tracked) : NULL;
    if (route && PyTuple_GetItem(route, IS_SIMPLE) == Py_True)
        outputs = apply(call, route, values);
    else if (route)
        outputs = PyObject_CallFunction(torch.record_writes, "OOI", route, values, tracked);
    Py_XDECREF(route);
    Py_XDECREF(values);
    return outputs;
}

// ---- Backward

// The backward op's values, or None if no gradient has come back.
static PyObject *gather_values(PyObject *context, PyObject *kept, PyObject *const *gradients,
                               Py_ssize_t count) {
    PyObject *route = PyTuple_GetItem(kept, 0);
    if (PyTuple_GetItem(kept, 1) != Py_True || count != 1 || *gradients == Py_None) {
        PyObject *listed = PyTuple_New(count);
        for (Py_ssize_t i = 0; listed && i < count; i++)
            PyTuple_SetItem(listed, i, Py_NewRef(gradients[i]));
        return PyObject_CallMethod(PyTuple_GetItem(route, PLAN), "complete", "ON", context, listed);
    }
    struct state state;
    start_state(&state);
    add_items(&state, gradients, count);
    PyObject *saved = PyObject_GetAttr(context, torch.saved_tensors), *values = NULL;
    if (add_tuple(&state, saved) && add_tuple(&state, PyTuple_GetItem(kept, 2)) &&
        add_tuple(&state, PyTuple_GetItem(kept, 3)))
        values = pick(&state, route, ARGUMENTS);
    Py_XDECREF(saved);
    return values;
}

// A method of autograd's context. It takes the gradients of the fresh outputs.
FAST_FUNCTION(core_backward) {
    PyObject *kept = PyObject_GetAttr(self, torch.call);
    PyObject *route = kept ? PyTuple_GetItem(kept, 0) : NULL;
    PyObject *values = route ? gather_values(self, kept, args, count) : NULL, *outputs = NULL;
    if (values == Py_None) {
        outputs = PyTuple_New(0);
    } else if (values) {
        struct call call;
        PyObject *const begun[] = {PyTuple_GetItem(route, BACKWARD_CALLER),
                                   PyTuple_GetItem(route, BACKWARD_OP), values};
        outputs = begin_call(&call, begun, 3, 3) ? invoke(&call) : NULL;
    }
    PyObject *gradients = pick_from(outputs, route, GRADIENTS);
    Py_XDECREF(values);
    Py_XDECREF(kept);
    return gradients;
}
