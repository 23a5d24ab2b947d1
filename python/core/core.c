// The module's table of contents, and what all its files use.
#include "core.h"

#include "machine/module.h"

PyObject *opgen_exception;

bool succeeded(opgen_status status) {
    if (status != OPGEN_OK)
        PyErr_Format(opgen_exception, "%s", opgen_error());
    return status == OPGEN_OK;
}

PyObject *integer_tuple(const int64_t *numbers, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *number = PyLong_FromLongLong(numbers[i]);
        if (!number || PyTuple_SetItem(tuple, i, number) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

#define FAST(name)                                                                                 \
    { #name, (PyCFunction)(void (*)(void))core_##name, METH_FASTCALL, NULL }
#define TUPLE(name)                                                                                \
    { #name, core_##name, METH_VARARGS, NULL }

static PyMethodDef functions[] = {
    TUPLE(load),
    TUPLE(check),
    TUPLE(compile),
    TUPLE(preload),
    TUPLE(caller),
    FAST(infer),
    FAST(launch),
    TUPLE(arch),
    TUPLE(is_capturing),
    TUPLE(order),
    TUPLE(synchronize),
    TUPLE(use_torch),
    FAST(call),
    FAST(invoke),
    FAST(run),
    FAST(forward),
    {0},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "opgen._core",
                                        .m_size = -1, .m_methods = functions};

static bool add_types(PyObject *module) {
    PyObject *types = PyList_New(0);
    for (int code = OPGEN_F16; types && code < OG_TYPE_END; code++) {
        opgen_type type = (opgen_type)code;
        PyObject *row = Py_BuildValue("isi", code, og_type_name(type), og_type_size(type));
        if (!row || PyList_Append(types, row) < 0)
            Py_CLEAR(types);
        Py_XDECREF(row);
    }
    bool added = PyModule_AddObjectRef(module, "TYPES", types) == 0;
    Py_XDECREF(types);
    return added;
}

static bool add_targets(PyObject *module) {
    enum { ARCH_END = 200 };
    int64_t targets[ARCH_END];
    int count = 0;
    for (int arch = 0; arch < ARCH_END; arch++)
        if (m_arch_version(arch))
            targets[count++] = arch;
    PyObject *tuple = integer_tuple(targets, count);
    bool added = PyModule_AddObjectRef(module, "TARGETS", tuple) == 0;
    Py_XDECREF(tuple);
    return added;
}

// backward() is made a method of `object`, so that _autograd.py can give it to autograd's own
// class.
static bool add_backward(PyObject *module) {
    static PyMethodDef backward = FAST(backward);
    PyObject *method = PyDescr_NewMethod(&PyBaseObject_Type, &backward);
    bool added = PyModule_AddObjectRef(module, "backward", method) == 0;
    Py_XDECREF(method);
    return added;
}

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void) {
    opgen_exception = PyErr_NewExceptionWithDoc(
        "opgen.Error", "The compiler or the runtime refused, or the device failed.",
        PyExc_RuntimeError, NULL);
    PyObject *module = opgen_exception ? PyModule_Create(&definition) : NULL;
    if (module && (PyModule_AddObjectRef(module, "Error", opgen_exception) < 0 ||
                   PyModule_AddStringConstant(module, "VERSION", opgen_version()) < 0 ||
                   !add_types(module) || !add_targets(module) || !add_backward(module)))
        Py_CLEAR(module);
    return module;
}
