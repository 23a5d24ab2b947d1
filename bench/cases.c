// Reads case lines. Their columns, between tabs, are the file in ops/, the op, its type T, a label
// and the arguments. Those lie between spaces, and each is one of
//   y                      an output, laid out as opgen_infer() says
//   x=f16[8,3,5,5]         a row-major tensor; or followed by
//       nhwc                   channels-last,
//       /90,30,6,1             strides, and
//       +1                     that many elements past an aligned address
//   R=(0,2)  G=32  alpha=0.5
#include "measure.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool take(const char **text, const char *word) {
    size_t length = strlen(word);
    if (strncmp(*text, word, length) != 0)
        return false;
    *text += length;
    return true;
}

static int take_numbers(const char **text, int64_t *numbers, int most) {
    int count = 0;
    do {
        char *end;
        int64_t number = strtoll(*text, &end, 10);
        if (end == *text)
            break;
        numbers[count++] = number;
        *text = end;
    } while (count < most && take(text, ","));
    return count;
}

void set_dense_strides(opgen_tensor *tensor, bool channels_last) {
    int64_t stride = channels_last ? tensor->shape[1] : 1;
    for (int i = tensor->rank - 1; i >= 0; i--) {
        bool innermost = channels_last && i == 1;
        tensor->strides[i] = innermost ? 1 : stride;
        stride *= innermost ? 1 : tensor->shape[i];
    }
}

// `text` follows the bracket.
static bool parse_tensor(struct argument *argument, const char *text) {
    opgen_tensor *tensor = &argument->tensor;
    tensor->rank = take_numbers(&text, tensor->shape, OPGEN_MAX_RANK);
    if (!tensor->type || !take(&text, "]"))
        return false;
    set_dense_strides(tensor, tensor->rank >= 2 && take(&text, "nhwc"));
    if (take(&text, "/") && take_numbers(&text, tensor->strides, OPGEN_MAX_RANK) != tensor->rank)
        return false;
    if (take(&text, "+") && !take_numbers(&text, &argument->offset, 1))
        return false;
    return !*text && argument->offset >= 0;
}

static bool parse_axes(struct argument *argument, const char *text) {
    int64_t axes[OPGEN_MAX_RANK];
    argument->axes.count = take_numbers(&text, axes, OPGEN_MAX_RANK);
    for (int i = 0; i < argument->axes.count; i++)
        argument->axes.axes[i] = (int)axes[i];
    argument->arg = opgen_arg_axes(argument->arg.name, &argument->axes);
    return strcmp(text, ")") == 0;
}

static bool parse_scalar(opgen_arg *arg, const char *text) {
    char *end;
    *arg = opgen_arg_int(arg->name, strtoll(text, &end, 10));
    if (*end)
        *arg = opgen_arg_float(arg->name, strtod(text, &end));
    return *text && !*end;
}

static bool parse_argument(struct arena *arena, struct argument *argument, const char *word) {
    const char *name = arena_strndup(arena, word, strcspn(word, "="));
    const char *value = word + strlen(name);
    argument->arg = opgen_arg_tensor(name, &argument->tensor);
    if (!take(&value, "="))
        return true;
    if (take(&value, "("))
        return parse_axes(argument, value);
    const char *bracket = strchr(value, '[');
    if (!bracket)
        return parse_scalar(&argument->arg, value);
    argument->tensor.type = og_type_named(arena_strndup(arena, value, (size_t)(bracket - value)));
    return parse_tensor(argument, bracket + 1);
}

struct bench_case *parse_case(struct arena *arena, const char *line) {
    const char *const *columns = split(arena, line, '\t');
    int count = 0;
    while (columns[count])
        count++;
    if (count != 5 || !og_type_named(columns[2]))
        fail(STATUS_INPUT, "expected a file, an op, a type, a label and arguments in '%s'", line);
    struct bench_case *parsed = ARENA_NEW(arena, struct bench_case);
    *parsed = (struct bench_case){.line = line,
                                  .file = columns[0],
                                  .op = columns[1],
                                  .type = og_type_named(columns[2]),
                                  .label = columns[3]};
    for (const char *const *word = split(arena, columns[4], ' '); *word; word++)
        if (parsed->count == OG_MAX_PARAMS ||
            !parse_argument(arena, &parsed->arguments[parsed->count++], *word))
            fail(STATUS_INPUT, "cannot take the argument '%s' in '%s'", *word, line);
    return parsed;
}

case_list read_cases(struct arena *arena, const char *path) {
    FILE *file = fopen(path, "r");
    if (!file)
        fail(STATUS_INPUT, "cannot read '%s': %s", path, strerror(errno));
    case_list cases = {0};
    char *buffer = NULL;
    for (size_t size = 0; getline(&buffer, &size, file) >= 0;) {
        const char *line = arena_strndup(arena, buffer, strcspn(buffer, "\r\n"));
        take(&line, "\xef\xbb\xbf");
        if (*line && *line != '#') {
            VECTOR_PUSH(arena, cases, parse_case(arena, line));
            cases.items[cases.count - 1]->notes.arena = arena;
        } else if (cases.count) {
            text_printf(&cases.items[cases.count - 1]->notes, "%s\n", line);
        }
    }
    free(buffer);
    fclose(file);
    return cases;
}
