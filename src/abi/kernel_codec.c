// An op's kernels in the manifest.
#include "abi/kernel_codec.h"

#include "abi/params.h"

enum { MOST_LOOPS = 64, MOST_WORK = 256, MOST_COUNT = 1 << 20, MOST_SHIFT = 62 };

void og_code_axis_set(struct og_codec *codec, og_axis_set *axes) {
    og_code_mask(codec, axes, OG_PARTS_AXIS + 1);
}

void og_code_source(struct og_codec *codec, const struct og_signature *signature,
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
}

void og_code_picks(struct og_codec *codec, const struct og_signature *signature,
                   struct og_operand *operand) {
    OG_CODE_ARRAY(codec, operand->picks, operand->pick_count, OG_MAX_AXES);
    for (int i = 0; i < operand->pick_count; i++) {
        og_code_int(codec, &operand->picks[i].axis, 0, signature->axis_count - 1);
        og_code_i64(codec, &operand->picks[i].position, 0, INT64_MAX);
    }
}

static void code_operand(struct og_codec *codec, const struct og_signature *signature,
                         struct og_operand *operand) {
    og_code_source(codec, signature, operand);
    og_code_axis_set(codec, &operand->axes);
    og_code_axis_set(codec, &operand->indexed);
    og_code_axis_set(codec, &operand->varies);
    og_code_picks(codec, signature, operand);
}

static void code_uniform(struct og_codec *codec, const struct og_signature *signature,
                         const struct og_kernel *kernel, struct og_uniform *uniform) {
    OG_CODE_ENUM(codec, uniform->kind, OG_UNIFORM_STRIDE + 1);
    int count = uniform->kind == OG_UNIFORM_STRIDE ? kernel->operand_count : signature->param_count;
    og_code_int(codec, &uniform->index, 0, count - 1);
    og_code_axis_set(codec, &uniform->axes);
}

static void code_loop(struct og_codec *codec, struct og_loop *loop) {
    OG_CODE_ENUM(codec, loop->part, OG_ITEM + 1);
    OG_CODE_ENUM(codec, loop->role, OG_VECTOR + 1);
    og_code_axis_set(codec, &loop->axes);
    bool is_fixed = loop->role > OG_SERIAL || (loop->role == OG_SERIAL && loop->part == OG_ITEM);
    og_code_int(codec, &loop->extent, is_fixed, loop->role == OG_VECTOR ? 16 : 64);
}

static void code_access(struct og_codec *codec, struct og_access *access) {
    OG_CODE_ENUM(codec, access->residence, OG_STAGED + 1);
    OG_CODE_ENUM(codec, access->fallback, OG_WRAPPED + 1);
    og_code_int(codec, &access->width, 1, 16);
    og_code_int(codec, &access->count, 0, access->residence == OG_DIRECT ? MOST_COUNT : 64);
    og_code_axis_set(codec, &access->dense);
    og_code_bool(codec, &access->along_vector);
}

static void code_work(struct og_codec *codec, struct og_work *work) {
    OG_CODE_ENUM(codec, work->frequency, OG_FREQUENCY_COUNT);
    og_code_axis_set(codec, &work->loops);
    og_code_int(codec, &work->instructions, 0, OG_MOST_INSTRUCTIONS);
}

static void code_parameters(struct og_codec *codec, struct og_variant *variant) {
    OG_CODE_ARRAY(codec, variant->parameters, variant->parameter_count, UINT8_MAX);
    for (int i = 0; i < variant->parameter_count; i++) {
        OG_CODE_RANGE(codec, variant->parameters[i], 0, UINT8_MAX);
        if (!og_code_require(codec, variant->parameters[i] < OG_PARAMETER_COUNT,
                             "a kernel has a launch parameter that only a newer libopgen knows"))
            variant->parameters[i] = 0;
    }
}

void og_check_variant(struct og_codec *codec, const struct og_kernel *kernel,
                      const struct og_variant *variant) {
    if (!og_code_require(codec, kernel->operand_count > 0, "a kernel has no operands"))
        return;
    struct og_form form = og_form_of(kernel, variant);
    og_code_require(codec, og_layout_of(kernel, variant, &form).bytes <= OG_MAX_PARAM_BYTES,
                    "a variant does not fit its kernel");
    og_code_require(codec, !(og_scanned_axes(kernel) & form.kept),
                    "a variant keeps an axis that its kernel scans");
}

static void code_variant(struct og_codec *codec, const struct og_kernel *kernel,
                         struct og_variant *variant) {
    og_code_line(codec);
    og_code_string(codec, &variant->entry);
    og_code_int(codec, &variant->stage, 0, OG_MOST_VARIANTS);
    OG_CODE_ARRAY(codec, variant->loops, variant->loop_count, MOST_LOOPS);
    for (int i = 0; i < variant->loop_count; i++)
        code_loop(codec, &variant->loops[i]);
    int accesses = kernel->operand_count;
    OG_CODE_ARRAY(codec, variant->accesses, accesses, OG_MAX_OPERANDS);
    og_code_require(codec, accesses == kernel->operand_count, "a variant lacks an access");
    for (int i = 0; i < accesses; i++)
        code_access(codec, &variant->accesses[i]);
    OG_CODE_ENUM(codec, variant->levels, 2 * OG_TEAM_LEVEL);
    og_code_int(codec, &variant->rounds, 0, OG_MOST_ROUNDS);
    og_code_int(codec, &variant->passes, 0, OG_MOST_ROUNDS);
    og_code_int(codec, &variant->leader, OG_NONE, kernel->operand_count - 1);
    og_code_axis_set(codec, &variant->counted);
    og_code_int(codec, &variant->most_extent, 0, INT32_MAX);
    og_code_mask(codec, &variant->small_scalars, OG_MAX_PARAMS);
    og_code_bool(codec, &variant->general);
    og_code_bool(codec, &variant->is_fallback);
    og_code_bool(codec, &variant->asynchronous);
    og_code_bool(codec, &variant->overlaps);
    og_code_bool(codec, &variant->fenced);
    og_code_int(codec, &variant->state_bytes, 0, OG_MOST_STATE_BYTES);
    og_code_int(codec, &variant->spread_bytes, 0, OG_MOST_STATE_BYTES);
    if (kernel->list_count && kernel->family == OG_NESTED) {
        og_code_int(codec, &variant->scan_bytes, 0, OG_MOST_STATE_BYTES);
        og_code_int(codec, &variant->published_words, 0, OG_MOST_STATE_BYTES);
        og_code_int(codec, &variant->carried_bytes, 0, OG_MOST_STATE_BYTES);
    }
    if (kernel->scatter == OG_SCATTER_TO_MEMORY)
        og_code_int(codec, &variant->tally_tables, 0, OG_MAX_OPERANDS);
    og_code_int(codec, &variant->registers, 1, UINT8_MAX);
    OG_CODE_ARRAY(codec, variant->work, variant->work_count, MOST_WORK);
    for (int i = 0; i < variant->work_count; i++)
        code_work(codec, &variant->work[i]);
    og_code_int(codec, &variant->table_dims, 1, OG_MAX_TABLE_DIMS);
    code_parameters(codec, variant);
    og_check_variant(codec, kernel, variant);
}

static void code_list(struct og_codec *codec, const struct og_signature *signature,
                      struct og_kernel *kernel) {
    og_axis_set listed = 0;
    og_code_int(codec, &kernel->list_count, 0, OG_MAX_AXES);
    for (int i = 0; i < kernel->list_count; i++) {
        og_code_int(codec, &kernel->list[i], 0, signature->axis_count - 1);
        og_code_require(codec, !(listed & og_axis_bit(kernel->list[i])),
                        "a kernel lists an axis twice");
        listed |= og_axis_bit(kernel->list[i]);
    }
    if (kernel->list_count) {
        og_code_bool(codec, &kernel->reversed);
        og_code_axis_set(codec, &kernel->scan_loop);
    }
}

static void code_routine(struct og_codec *codec, struct og_kernel *kernel) {
    og_code_axis_set(codec, &kernel->order.into);
    og_code_axis_set(codec, &kernel->order.bins);
    og_code_int(codec, &kernel->order.rank_bits, 0, 64);
    og_code_int(codec, &kernel->order.weight_words, 0, 3);
}

static void code_kernel(struct og_codec *codec, const struct og_signature *signature,
                        struct og_kernel *kernel) {
    og_code_line(codec);
    og_code_axis_set(codec, &kernel->axes);
    OG_CODE_ENUM(codec, kernel->scatter, OG_SCATTER_TO_BINS + 1);
    OG_CODE_ENUM(codec, kernel->family, OG_FAMILY_COUNT);
    code_list(codec, signature, kernel);
    if (kernel->family != OG_NESTED)
        code_routine(codec, kernel);
    og_code_mask(codec, &kernel->rereads, signature->param_count);
    OG_CODE_ARRAY(codec, kernel->operands, kernel->operand_count, OG_MAX_OPERANDS);
    for (int i = 0; i < kernel->operand_count; i++)
        code_operand(codec, signature, &kernel->operands[i]);
    OG_CODE_ARRAY(codec, kernel->uniforms, kernel->uniform_count, OG_MOST_UNIFORMS);
    for (int i = 0; i < kernel->uniform_count; i++)
        code_uniform(codec, signature, kernel, &kernel->uniforms[i]);
    OG_CODE_ARRAY(codec, kernel->variants, kernel->variant_count, OG_MOST_VARIANTS);
    for (int i = 0; i < kernel->variant_count; i++)
        code_variant(codec, kernel, &kernel->variants[i]);
}

void og_code_hazards(struct og_codec *codec, const struct og_signature *signature,
                     struct og_strategy *strategy) {
    for (int i = 0; i < signature->param_count; i++)
        if (signature->params[i].written)
            og_code_mask(codec, &strategy->hazards[i], signature->param_count);
}

static void code_conditions(struct og_codec *codec, struct og_strategy *strategy) {
    og_code_int(codec, &strategy->precedence, 0, OG_MAX_STRATEGIES - 1);
    og_code_bool(codec, &strategy->is_padded);
    OG_CODE_ARRAY(codec, strategy->conditions, strategy->condition_count, MOST_COUNT);
    for (int i = 0; i < strategy->condition_count; i++) {
        og_code_axis_set(codec, &strategy->conditions[i].axes);
        og_code_axis_set(codec, &strategy->conditions[i].bound);
        og_code_int(codec, &strategy->conditions[i].shift, -MOST_SHIFT, MOST_SHIFT);
        og_code_bool(codec, &strategy->conditions[i].is_advice);
    }
}

static void code_scratch_axes(struct og_codec *codec, const struct og_signature *signature,
                              struct og_program *program) {
    OG_CODE_ARRAY(codec, program->scratch, program->scratch_count,
                  OG_MAX_AXES - signature->axis_count);
    for (int i = 0; i < program->scratch_count; i++) {
        og_code_axis_set(codec, &program->scratch[i].of);
        og_code_axis_set(codec, &program->scratch[i].at_most);
        og_code_int(codec, &program->scratch[i].shift, -MOST_SHIFT, MOST_SHIFT);
    }
}

static void code_strategy(struct og_codec *codec, const struct og_signature *signature,
                          const struct og_program *program, struct og_strategy *strategy) {
    og_code_line(codec);
    OG_CODE_ARRAY(codec, strategy->steps, strategy->step_count, program->kernel_count);
    for (int i = 0; i < strategy->step_count; i++)
        og_code_int(codec, &strategy->steps[i], 0, program->kernel_count - 1);
    og_code_hazards(codec, signature, strategy);
    code_conditions(codec, strategy);
}

void og_code_program(struct og_codec *codec, const struct og_signature *signature,
                     struct og_program *program) {
    if (codec->version == 2) {
        og_migrate_format_2(codec, signature, program);
        return;
    }
    code_scratch_axes(codec, signature, program);
    struct og_signature wider = *signature; // Kernels only count its axes.
    wider.axis_count += program->scratch_count;
    OG_CODE_ARRAY(codec, program->kernels, program->kernel_count, OG_MAX_KERNELS);
    for (int i = 0; i < program->kernel_count; i++)
        code_kernel(codec, &wider, &program->kernels[i]);
    OG_CODE_ARRAY(codec, program->strategies, program->strategy_count, OG_MAX_STRATEGIES);
    for (int i = 0; i < program->strategy_count; i++)
        code_strategy(codec, signature, program, &program->strategies[i]);
}
