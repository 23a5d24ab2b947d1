// An op's kernels in the manifest.
#include "abi/codec.h"
#include "abi/params.h"

enum { MOST_VARIANTS = 64, MOST_FACTS = 512, MOST_COST = 1 << 24 };

static void code_axis_set(struct og_codec *codec, og_axis_set *axes) {
    og_code_mask(codec, axes, OG_PARTS_AXIS + 1);
}

static void code_operand(struct og_codec *codec, const struct og_signature *signature,
                         struct og_operand *operand) {
    OG_CODE_ENUM(codec, operand->source, OG_FROM_POSITION + 1);
    int sources = operand->source == OG_FROM_PARAM ? signature->param_count : OG_MAX_TEMPORARIES;
    og_code_int(codec, &operand->index, 0, sources - 1);
    og_code_type(codec, &operand->type, false);
    // Binding bounds a tensor's strides in units of its own type.
    if (codec->status == OPGEN_OK && operand->source == OG_FROM_PARAM)
        og_code_require(codec, operand->type == signature->params[operand->index].type,
                        "an operand's type is not its parameter's");
    og_code_bool(codec, &operand->written);
    og_code_bool(codec, &operand->gathered);
    code_axis_set(codec, &operand->axes);
    code_axis_set(codec, &operand->varies);
    OG_CODE_ARRAY(codec, operand->picks, operand->pick_count, OG_MAX_AXES);
    for (int i = 0; i < operand->pick_count; i++) {
        og_code_int(codec, &operand->picks[i].axis, 0, signature->axis_count - 1);
        og_code_i64(codec, &operand->picks[i].position, 0, INT64_MAX);
    }
}

static void code_fact(struct og_codec *codec, const struct og_signature *signature,
                      struct og_fact *fact) {
    OG_CODE_ENUM(codec, fact->kind, OG_FACT_STRIDE + 1);
    og_code_int(codec, &fact->param, 0, signature->param_count - 1);
    code_axis_set(codec, &fact->axes);
}

static void code_since_format_2(struct og_codec *codec, const struct og_kernel *kernel,
                                struct og_variant *variant) {
    if (!codec->put) {
        variant->format = codec->version;
        variant->leader = OG_NONE;
    }
    if (codec->version < 2)
        return;
    og_code_u64(codec, &variant->loose);
    og_code_u64(codec, &variant->steady);
    og_code_int(codec, &variant->leader, OG_NONE, kernel->operand_count - 1);
    og_code_bool(codec, &variant->staged);
    og_code_int(codec, &variant->end_cost, 0, MOST_COST);
}

static void code_variant(struct og_codec *codec, const struct og_kernel *kernel,
                         struct og_variant *variant) {
    og_code_line(codec);
    og_code_string(codec, &variant->entry);
    OG_CODE_ENUM(codec, variant->shape, OG_OUTER + 1);
    code_axis_set(codec, &variant->kept);
    og_code_int(codec, &variant->pack, 1, 16);
    og_code_int(codec, &variant->unroll, 1, 64);
    og_code_bool(codec, &variant->spaced);
    og_code_bool(codec, &variant->in_registers);
    og_code_bool(codec, &variant->general);
    og_code_bool(codec, &variant->asynchronous);
    og_code_bool(codec, &variant->overlaps);
    og_code_int(codec, &variant->table_dims, 1, OG_MAX_TABLE_DIMS);
    og_code_int(codec, &variant->rounds, 0, 4096);
    og_code_int(codec, &variant->passes, 0, 4096);
    og_code_u64(codec, &variant->resident);
    og_code_u64(codec, &variant->strict);
    og_code_int(codec, &variant->state_bytes, 0, 1 << 16);
    og_code_int(codec, &variant->spread_bytes, 0, 1 << 16);
    og_code_int(codec, &variant->registers, 1, 255);
    og_code_int(codec, &variant->tile_cost, 0, MOST_COST);
    og_code_int(codec, &variant->chunk_cost, 0, MOST_COST);
    og_code_int(codec, &variant->merge_cost, 0, MOST_COST);
    code_since_format_2(codec, kernel, variant);
    og_operand_set named = variant->resident | variant->strict | variant->loose | variant->steady;
    if (og_code_require(codec, kernel->operand_count > 0, "a kernel has no operands"))
        og_code_require(codec,
                        named >> (kernel->operand_count - 1) <= 1 &&
                            og_layout_of(kernel, variant).bytes <= OG_MAX_PARAM_BYTES,
                        "a variant does not fit its kernel");
}

static void code_kernel(struct og_codec *codec, const struct og_signature *signature,
                        struct og_kernel *kernel) {
    og_code_line(codec);
    OG_CODE_RANGE(codec, kernel->strategies, OG_PLAIN, OG_PLAIN | OG_FUSED);
    code_axis_set(codec, &kernel->axes);
    OG_CODE_ARRAY(codec, kernel->operands, kernel->operand_count, OG_MAX_OPERANDS);
    for (int i = 0; i < kernel->operand_count; i++)
        code_operand(codec, signature, &kernel->operands[i]);
    OG_CODE_ARRAY(codec, kernel->facts, kernel->fact_count, MOST_FACTS);
    for (int i = 0; i < kernel->fact_count; i++)
        code_fact(codec, signature, &kernel->facts[i]);
    OG_CODE_ARRAY(codec, kernel->variants, kernel->variant_count, MOST_VARIANTS);
    for (int i = 0; i < kernel->variant_count; i++)
        code_variant(codec, kernel, &kernel->variants[i]);
}

void og_code_program(struct og_codec *codec, const struct og_signature *signature,
                     struct og_program *program) {
    OG_CODE_ARRAY(codec, program->kernels, program->kernel_count, OG_MAX_KERNELS);
    for (int i = 0; i < program->kernel_count; i++)
        code_kernel(codec, signature, &program->kernels[i]);
}
