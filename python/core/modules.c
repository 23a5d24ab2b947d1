// Compiles sources and loads compiled files, and describes the ops of either to Python.
#include "core.h"

#include "emit/compile.h"
#include "load/selection.h"
#include "runtime/inspect.h"

#include <locale.h>
#include <setjmp.h>

// Takes over `item`. After a failure, `*list` is NULL.
static void append(PyObject **list, PyObject *item) {
    if (*list && (!item || PyList_Append(*list, item) < 0))
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

static PyObject *integer_list(const int *numbers, int count) {
    PyObject *list = PyList_New(0);
    for (int i = 0; list && i < count; i++)
        append(&list, PyLong_FromLong(numbers[i]));
    return list;
}

static PyObject *describe_number(opgen_type type, uint64_t bits) {
    if (og_type_is_float(type))
        return PyFloat_FromDouble(og_bits_to_double(type, bits));
    if (type == OPGEN_BOOL)
        return PyBool_FromLong(bits != 0);
    return og_type_is_signed(type) ? PyLong_FromLongLong((int64_t)og_bits_extend(type, bits))
                                   : PyLong_FromUnsignedLongLong(bits);
}

static PyObject *describe_default(const struct og_param *param) {
    if (!param->optional || param->kind == OG_TENSOR)
        Py_RETURN_NONE;
    if (param->kind != OG_AXES)
        return describe_number(param->kind == OG_SIZE ? OPGEN_I64 : param->type,
                               param->default_bits);
    return param->default_axes.count == OPGEN_ALL_AXES
               ? PyUnicode_FromString("all")
               : integer_list(param->default_axes.axes, param->default_axes.count);
}

static PyObject *describe_param(const struct og_param *param, uint32_t sources) {
    PyObject *dimensions = PyList_New(0);
    for (int i = 0; dimensions && param->kind == OG_TENSOR && i < param->dimension_count; i++)
        append(&dimensions,
               integer_list(param->dimensions[i].factors, param->dimensions[i].factor_count));
    return Py_BuildValue("siiiiiNNiiI", param->name, param->kind, param->read || !param->written,
                         param->written, param->optional, param->type, describe_default(param),
                         dimensions, param->partition, param->axis, sources);
}

// A term is its kind or operator, its type, its value and its operands.
static PyObject *describe_term(const struct og_term *term) {
    if (term->kind == OG_TERM_CONSTANT)
        return Py_BuildValue("siN[]", "constant", term->type,
                             describe_number(og_type_wide(term->type), term->value));
    if (term->kind != OG_TERM_OPERATOR)
        return Py_BuildValue("siK[]", term->kind == OG_TERM_SIZE ? "size" : "scalar", term->type,
                             (unsigned long long)term->value);
    enum og_operator op = (enum og_operator)term->value;
    return Py_BuildValue("siiN", og_operator_name(op), term->type, 0,
                         integer_list(term->operands, og_operator_arity(op)));
}

// An extent that `constants` fixes differs between instances, so it does not count as fixed.
static PyObject *describe_axis(const struct og_axis *axis) {
    PyObject *terms = PyList_New(0);
    for (int i = 0; terms && i < axis->extent.term_count; i++)
        append(&terms, describe_term(&axis->extent.terms[i]));
    long long fixed = axis->set || axis->extent.term_count ? OG_NONE : axis->fixed;
    return Py_BuildValue("siLN", axis->name, axis->group, fixed, terms);
}

// For each parameter that is written, the tensors that its value is computed from, a bit each.
static void trace_sources(struct arena *arena, const struct ir_graph *graph, uint32_t *sources) {
    uint32_t *of_value = ARENA_ARRAY(arena, uint32_t, graph->values.count);
    for (int id = 0; id < graph->values.count; id++) {
        const struct ir_value *value = graph->values.items[id];
        of_value[id] = value->kind == IR_LOAD ? 1U << value->param : 0;
        for (int i = 0; i < value->operand_count; i++)
            of_value[id] |= of_value[value->operands[i]->id];
    }
    for (int i = 0; i < graph->stores.count; i++)
        sources[graph->stores.items[i].param] |= of_value[graph->stores.items[i].value->id];
}

// A compiled file has only the signature.
static PyObject *describe_instance(const struct og_signature *signature, const uint32_t *sources,
                                   const char *comment, const char *declaration) {
    PyObject *types = PyList_New(0), *axes = PyList_New(0), *params = PyList_New(0);
    for (int i = 0; i < signature->type_count; i++)
        append(&types, Py_BuildValue("si", signature->types[i].name, signature->types[i].type));
    for (int i = 0; i < signature->axis_count; i++)
        append(&axes, describe_axis(&signature->axes[i]));
    for (int i = 0; i < signature->param_count; i++)
        append(&params, describe_param(&signature->params[i], sources ? sources[i] : UINT32_MAX));
    return Py_BuildValue("NsNNNzzz", PyCapsule_New((void *)signature, SIGNATURE_CAPSULE, NULL),
                         signature->name, types, axes, params, comment, declaration,
                         signature->gradient_of);
}

static void free_module(PyObject *capsule) {
    opgen_module *module = PyCapsule_GetPointer(capsule, MODULE_CAPSULE);
    PyThreadState *thread = PyEval_SaveThread();
    opgen_module_free(module);
    PyEval_RestoreThread(thread);
}

TUPLE_FUNCTION(core_load) {
    (void)self;
    const char *image = NULL;
    Py_ssize_t size = 0;
    opgen_module *module = NULL;
    if (!PyArg_ParseTuple(args, "y#", &image, &size) ||
        !succeeded(opgen_module_load(image, (size_t)size, &module)))
        return NULL;
    const struct og_manifest *manifest = og_module_manifest(module);
    PyObject *instances = PyList_New(0);
    for (int i = 0; instances && i < manifest->instance_count; i++)
        append(&instances, describe_instance(&manifest->instances[i].signature, NULL, NULL, NULL));
    return Py_BuildValue("NN", PyCapsule_New(module, MODULE_CAPSULE, free_module), instances);
}

// One run of the compiler.
struct job {
    struct arena *arena;
    struct compile_options options;
    struct diagnostics diagnostics;
    struct ir_files files;
    PyObject *ops, *types; // of a check: what the user selects
};

// `read` is Python's function from a path to bytes, which it keeps, or None.
static bool read_source(void *read, struct source *source) {
    PyObject *text = PyErr_Occurred() ? NULL : PyObject_CallFunction(read, "y", source->path);
    bool found = text && PyBytes_Check(text);
    if (found) {
        source->text = PyBytes_AsString(text);
        source->length = (size_t)PyBytes_Size(text);
    }
    Py_XDECREF(text);
    return found;
}

// Each row is a name, whether its value is negative, and the value's magnitude. The rows of one
// name are adjacent.
static bool read_constants(struct job *job, PyObject *rows) {
    ir_settings *settings = &job->options.settings;
    for (Py_ssize_t i = 0; i < PyTuple_Size(rows); i++) {
        const char *name = NULL;
        int negative = 0;
        unsigned long long magnitude = 0;
        if (!PyArg_ParseTuple(PyTuple_GetItem(rows, i), "spK", &name, &negative, &magnitude))
            return false;
        struct literal value = {.negative = negative, .magnitude = magnitude};
        if (!settings->count || strcmp(settings->items[settings->count - 1].name, name) != 0)
            VECTOR_PUSH(job->arena, *settings, (struct ir_setting){.name = name});
        VECTOR_PUSH(job->arena, settings->items[settings->count - 1].values, value);
    }
    return true;
}

static bool read_job(struct job *job, PyObject *request) {
    PyObject *folders = NULL, *constants = NULL;
    if (!PyArg_ParseTuple(request, "yO!OO!", &job->options.path, &PyTuple_Type, &folders,
                          &job->files.context, &PyTuple_Type, &constants) ||
        !read_constants(job, constants))
        return false;
    const char **names = ARENA_ARRAY(job->arena, const char *, PyTuple_Size(folders) + 1);
    for (Py_ssize_t i = 0; i < PyTuple_Size(folders); i++) {
        names[i] = PyBytes_AsString(PyTuple_GetItem(folders, i));
        if (!names[i])
            return false;
    }
    job->files.read = read_source;
    job->options.import_dirs = names;
    job->options.files = &job->files;
    job->diagnostics.text.arena = job->arena;
    return true;
}

static PyObject *refuse_source(const struct job *job) {
    const struct text *text = &job->diagnostics.text;
    PyObject *message =
        PyErr_Occurred()
            ? NULL
            : PyUnicode_DecodeUTF8(text_string(text), (Py_ssize_t)text->length - 1, "replace");
    if (message)
        PyErr_SetObject(opgen_exception, message);
    Py_XDECREF(message);
    return NULL;
}

static _Thread_local jmp_buf *on_no_memory;

static void leave_compiler(void) {
    longjmp(*on_no_memory, 1);
}

static PyObject *run_or_catch(PyObject *(*step)(struct job *), struct job *job, PyObject *request) {
    job->arena->out_of_memory = leave_compiler;
    if (setjmp(*on_no_memory))
        return PyErr_NoMemory();
    return read_job(job, request) ? step(job) : NULL;
}

// The program may have set a locale, in which the compiler would read and print 0.5 as 0,5.
static PyObject *run_job(PyObject *(*step)(struct job *), struct job *job, PyObject *request) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return PyErr_NoMemory();
    locale_t former = uselocale(plain);
    jmp_buf landing, *outer = on_no_memory;
    on_no_memory = &landing;
    PyObject *result = run_or_catch(step, job, request);
    on_no_memory = outer;
    uselocale(former);
    freelocale(plain);
    return result;
}

static void free_arena(PyObject *capsule) {
    struct arena *arena = PyCapsule_GetPointer(capsule, NULL);
    arena_free(arena);
    free(arena);
}

static bool read_selection(const struct job *job, struct ir_selection *selection) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(job->ops); i++) {
        const char *name = NULL;
        if (!PyArg_Parse(PyTuple_GetItem(job->ops, i), "s", &name))
            return false;
        VECTOR_PUSH(job->arena, selection->ops, name);
    }
    for (Py_ssize_t i = 0; i < PyTuple_Size(job->types); i++) {
        const char *name = NULL;
        int type = 0;
        if (!PyArg_ParseTuple(PyTuple_GetItem(job->types, i), "si", &name, &type))
            return false;
        VECTOR_PUSH(job->arena, selection->types,
                    (struct og_type_argument){name, (opgen_type)type});
    }
    return true;
}

static bool check_selection(const struct job *job, const struct ir_program *program) {
    struct ir_selection selection = {.settings = job->options.settings};
    if (!read_selection(job, &selection))
        return false;
    const char *fault = ir_selection_fault(job->arena, &selection,
                                           ir_signatures(job->arena, program), job->options.path);
    if (fault)
        PyErr_Format(opgen_exception, "%s", fault);
    return !fault;
}

static PyObject *check_source(struct job *job) {
    struct ir_input input = {.path = job->options.path,
                             .import_dirs = job->options.import_dirs,
                             .files = &job->files,
                             .settings = job->options.settings};
    const struct ir_program *program = ir_load(job->arena, &input, &job->diagnostics);
    if (!program || PyErr_Occurred())
        return refuse_source(job);
    if (!check_selection(job, program))
        return NULL;
    PyObject *instances = PyList_New(0);
    for (int i = 0; instances && i < program->instances.count; i++) {
        const struct ir_instance *instance = program->instances.items[i];
        uint32_t sources[OG_MAX_PARAMS] = {0};
        trace_sources(job->arena, &instance->graph, sources);
        append(&instances, describe_instance(&instance->signature, sources, instance->comment,
                                             instance->declaration));
    }
    return Py_BuildValue("Ny", instances, text_string(&job->diagnostics.text));
}

TUPLE_FUNCTION(core_check) {
    (void)self;
    struct job job = {0};
    PyObject *request = NULL;
    if (!PyArg_ParseTuple(args, "O!O!O!", &PyTuple_Type, &request, &PyTuple_Type, &job.ops,
                          &PyTuple_Type, &job.types))
        return NULL;
    job.arena = calloc(1, sizeof *job.arena);
    if (!job.arena)
        return PyErr_NoMemory();
    PyObject *owner = PyCapsule_New(job.arena, NULL, free_arena);
    if (!owner) {
        free(job.arena);
        return NULL;
    }
    return Py_BuildValue("NN", owner, run_job(check_source, &job, request));
}

static bool is_same_instance(const struct og_signature *signature, void *wanted) {
    return ir_same_instance(signature, wanted);
}

static PyObject *compile_source(struct job *job) {
    struct compilation result;
    if (!compile(job->arena, &job->options, &job->diagnostics, &result) || PyErr_Occurred())
        return refuse_source(job);
    return PyBytes_FromStringAndSize(text_string(&result.ptx), (Py_ssize_t)result.ptx.length);
}

TUPLE_FUNCTION(core_compile) {
    (void)self;
    struct arena arena = {0};
    struct job job = {.arena = &arena, .options.wanted = is_same_instance};
    PyObject *request = NULL, *signature = NULL;
    if (!PyArg_ParseTuple(args, "O!Oi", &PyTuple_Type, &request, &signature, &job.options.arch))
        return NULL;
    job.options.context = PyCapsule_GetPointer(signature, SIGNATURE_CAPSULE);
    PyObject *ptx = job.options.context ? run_job(compile_source, &job, request) : NULL;
    arena_free(&arena);
    return ptx;
}
