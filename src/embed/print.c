// Prints the generated header and source, in what C11 and C++17 have in common.
#include "embed/embed.h"

#include <string.h>

static const char banner[] = EMBED_BANNER "\n";

// The pairs that would end or open a comment, or start a trigraph.
static bool needs_gap(const char *pair) {
    return !strncmp(pair, "*/", 2) || !strncmp(pair, "/*", 2) || !strncmp(pair, "??", 2);
}

// The bytes of a character that is safe to copy into a comment, or 0. Compilers warn about those
// that change the direction of writing.
static int printable_size(const char *text, size_t length) {
    uint32_t code;
    int size = utf8_decode(text, length, &code);
    if (!size)
        return 0;
    bool directs = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return directs || (code < ' ' && code != '\t') ? 0 : size;
}

static void put_comment_line(struct text *out, const char *indent, const char *line,
                             size_t length) {
    while (length && strchr(" \t\r", line[length - 1]))
        length--;
    text_printf(out, " *%s", length ? indent : "");
    for (size_t i = 0; i < length;) {
        int size = printable_size(line + i, length - i);
        text_append(out, size ? line + i : " ", size ? (size_t)size : 1);
        if (needs_gap(line + i))
            text_put(out, " ");
        i += size ? (size_t)size : 1;
    }
    // A backslash at the end joins the next line, which starts with a space and does no harm.
    text_put(out, "\n");
}

static void put_comment_lines(struct text *out, const char *indent, const char *text) {
    while (*text) {
        size_t length = strcspn(text, "\n");
        put_comment_line(out, indent, text, length);
        text += length + (text[length] == '\n');
    }
}

static void put_comment(struct text *out, const struct ir_instance *instance) {
    text_put(out, "/*\n");
    put_comment_lines(out, " ", instance->comment);
    if (*instance->comment)
        text_put(out, " *\n");
    put_comment_lines(out, "     ", instance->declaration);
    text_put(out, " */\n");
}

static void put_prototype(struct text *out, const struct embed_op *op) {
    text_printf(out, "opgen_status %s(const %s *args, const opgen_options *options)", op->function,
                op->args_type);
}

#define EACH_FIELD(f, op)                                                                          \
    for (const struct embed_field *f = (op)->fields.items;                                         \
         f < (op)->fields.items + (op)->fields.count; f++)

static void declare_exact(struct text *out, const char *type, const char *name,
                          const struct embed_field *field) {
    if (name)
        text_printf(out, "    const %s *%s; /* if not NULL, stands for %s */\n", type, name,
                    field->name);
}

// The pointers to exact values come last, so that the other members are in the op's order.
static void declare_op(struct text *out, const struct embed_op *op) {
    text_printf(out, "\ntypedef struct %s {\n", op->args_type);
    EACH_FIELD (f, op)
        text_printf(out, "    %s%s; /* %s */\n", f->type, f->name, f->note);
    EACH_FIELD (f, op) {
        declare_exact(out, "int64_t", f->exact_signed, f);
        declare_exact(out, "uint64_t", f->exact_unsigned, f);
    }
    text_printf(out, "} %s;\n\n#define %s {", op->args_type, op->defaults);
    EACH_FIELD (f, op)
        text_printf(out, "%s%s", f == op->fields.items ? "" : ", ", f->initial);
    EACH_FIELD (f, op)
        text_printf(out, "%s%s", f->exact_signed ? ", NULL" : "",
                    f->exact_unsigned ? ", NULL" : "");
    text_printf(out,
                "}\n/* The same, for languages that cannot use a macro. */\nvoid %s(%s *args);\n\n",
                op->initialize, op->args_type);
    put_comment(out, op->instance);
    put_prototype(out, op);
    text_put(out, ";\n");
}

struct text embed_header(struct arena *arena, const struct embedding *embedding) {
    struct text out = {.arena = arena};
    text_printf(
        &out,
        "%s#ifndef %s\n#define %s\n\n"
        "#if __has_include(\"opgen.h\") /* from `opgen vendor` */\n"
        "#include \"opgen.h\"\n#else\n#include <opgen/opgen.h>\n#endif\n\n"
        "%s#include <stdbool.h>\n\n"
        "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
        "/* The kernels, loaded on first use, for plans and opgen_infer. Do not free it. */\n"
        "opgen_status %s(opgen_module **module);\n",
        banner, embedding->guard, embedding->guard,
        embedding->needs_math ? "#include <math.h>\n" : "", embedding->get_module);
    for (int i = 0; i < embedding->ops.count; i++)
        declare_op(&out, &embedding->ops.items[i]);
    text_put(&out, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
    return out;
}

// Text keeps its own lines, so that it can be read and compared.
static void put_piece(struct text *out, const unsigned char *bytes, size_t length, bool is_text) {
    enum { BINARY_LINE = 32 };
    text_put(out, "\"");
    for (size_t i = 0; i < length; i++) {
        unsigned char c = bytes[i];
        char octal[] = {'\\', (char)('0' + (c >> 6)), (char)('0' + (c >> 3 & 7)),
                        (char)('0' + (c & 7))};
        if (c == '\n' || c == '\t')
            text_put(out, c == '\n' ? "\\n" : "\\t");
        else if (c < ' ' || c > '~' || c == '"' || c == '\\' || c == '?')
            text_append(out, octal, sizeof octal);
        else
            text_append(out, (const char *)&c, 1);
        if (i + 1 < length && (is_text ? c == '\n' : (i + 1) % BINARY_LINE == 0))
            text_put(out, "\"\n\"");
    }
    text_put(out, "\",\n");
}

static void put_image(struct text *out, int index, const struct text *image) {
    text_printf(out, "    static const char image_%d[][OPGEN_PIECE_BYTES + 1] = {\n", index);
    for (size_t at = 0; at < image->length; at += OPGEN_PIECE_BYTES) {
        size_t left = image->length - at;
        put_piece(out, (const unsigned char *)image->bytes + at,
                  left < OPGEN_PIECE_BYTES ? left : OPGEN_PIECE_BYTES, index == 0);
    }
    text_put(out, "    };\n");
}

// The images are local, so that a unity build can join several generated files.
static void define_get_module(struct text *out, const struct embedding *embedding,
                              const struct text *images, int count) {
    text_printf(out, "\nopgen_status %s(opgen_module **module) {\n", embedding->get_module);
    for (int i = 0; i < count; i++)
        put_image(out, i, &images[i]);
    text_put(out, "    static const opgen_image images[] = {\n");
    for (int i = 0; i < count; i++)
        text_printf(out, "        {image_%d, %zu},\n", i, images[i].length);
    text_printf(out,
                "    };\n    static opgen_module *loaded;\n"
                "    return opgen_module_load_once(&loaded, images, %d, module);\n}\n",
                count);
}

static void put_argument(struct text *out, const struct embed_field *f) {
    text_put(out, "        ");
    if (f->exact_signed)
        text_printf(out, "args->%s ? opgen_arg_int(\"%s\", *args->%s) :\n        ", f->exact_signed,
                    f->param, f->exact_signed);
    if (f->exact_unsigned)
        text_printf(out, "args->%s ? opgen_arg_uint(\"%s\", *args->%s) :\n        ",
                    f->exact_unsigned, f->param, f->exact_unsigned);
    if (f->is_truth)
        text_printf(out,
                    "args->%s && args->%s != OPGEN_UNSET ? opgen_arg_uint(\"%s\", 1) :\n        ",
                    f->name, f->name, f->param);
    text_printf(out, "%s%s(\"%s\", args->%s)%s,\n", f->may_be_unset ? "opgen_arg_if_set(" : "",
                f->maker, f->param, f->name, f->may_be_unset ? ")" : "");
}

static void define_op(struct text *out, const struct embedding *embedding,
                      const struct embed_op *op) {
    const char *name = op->instance->signature.name;
    text_printf(out,
                "\nvoid %s(%s *args) {\n    const %s defaults = %s;\n    *args = defaults;\n}\n\n",
                op->initialize, op->args_type, op->args_type, op->defaults);
    put_prototype(out, op);
    // With NULL for the arguments, the call names the first one that is required.
    text_printf(out,
                " {\n    static const %s none = %s;\n    args = args ? args : &none;\n"
                "    const opgen_arg list[] = {\n",
                op->args_type, op->defaults);
    EACH_FIELD (f, op)
        put_argument(out, f);
    text_printf(out, "    };\n    opgen_module *module;\n    opgen_status status = %s(&module);\n",
                embedding->get_module);
    bool may_round = false;
    EACH_FIELD (f, op)
        may_round |= f->exact_signed || f->exact_unsigned;
    if (may_round)
        text_printf(out,
                    "    if (status == OPGEN_OK)\n        status = opgen_refuse_rounded(module, "
                    "\"%s\", list, %d);\n",
                    name, op->fields.count);
    text_printf(out,
                "    if (status != OPGEN_OK)\n        return status;\n"
                "    return opgen_call(module, \"%s\", list, %d, options);\n}\n",
                name, op->fields.count);
}

struct text embed_source(struct arena *arena, const struct embedding *embedding,
                         const struct text *images, int image_count) {
    struct text out = {.arena = arena};
    text_printf(&out, "%s#include \"%s\"\n", banner, embedding->header_name);
    for (int i = 0; i < embedding->ops.count; i++)
        define_op(&out, embedding, &embedding->ops.items[i]);
    define_get_module(&out, embedding, images, image_count);
    return out;
}
