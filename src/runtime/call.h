// The steps of a call: match the arguments, find or prepare its launches, bind, and launch.
#ifndef OPGEN_RUNTIME_CALL_H
#define OPGEN_RUNTIME_CALL_H

#include "runtime/cache.h"

struct og_call {
    opgen_module *module;
    const struct og_op *op;
    struct og_arguments arguments;
    struct og_scope scope;
    void *stream;
    int partition; // as og_stream_partition() gives it
    // 1 + the size that opgen_plan_workspace_size() has told the caller, or 0.
    size_t promised_workspace;
    struct og_key key;
    uint64_t key_words[OG_KEY_WORDS];
};

// Matches the arguments, and describes them in the key.
opgen_status og_call_begin(struct og_call *call, opgen_module *module, const struct og_op *op,
                           const opgen_arg *args, size_t count, const opgen_options *options);
// Enters the call's context. After a success, call og_scope_leave() on its scope.
opgen_status og_call_enter(struct og_call *call);
// Enters, prepares, launches and leaves. `likely` is as for og_prepare().
opgen_status og_call_run(struct og_call *call, unsigned flags, struct og_prepared *likely,
                         const opgen_options *options);
// Puts the op's name before the message of a failure.
opgen_status og_with_op_name(const struct og_op *op, opgen_status status);

// The first tensor that has elements and an address, or OG_NONE. It tells which device to use.
int og_telling_tensor(const struct og_arguments *arguments);

// Chooses the instance and binds. A plan may be made without pointers, so memory is checked only if
// there is one.
opgen_status og_call_bind(const struct og_op *op, const struct og_arguments *arguments,
                          const struct og_instance **instance, struct og_binding *binding,
                          struct og_geometry *geometry);

// What the planner may use of the context's device on the call's stream.
struct og_device og_call_device(const struct og_call *call, const struct og_context *context,
                                unsigned flags);

// A new reference to the call's launches in the current context, on its stream. `likely`, unless
// NULL, is tried before the cache.
opgen_status og_prepare(struct og_call *call, unsigned flags, struct og_prepared *likely,
                        struct og_prepared **prepared);

// What changes from one call of a prepared op to the next.
struct og_operands {
    uint64_t bits[OG_MAX_PARAMS];
    og_param_set aliases[OG_MAX_PARAMS];  // as og_check_memory() gives them
    og_param_set copied;                  // the inputs that are read from a copy,
    uint64_t copy_offsets[OG_MAX_PARAMS]; // and where in the workspace their element 0 lies
    og_param_set overwritten;             // the outputs whose memory is also read
    size_t copy_bytes;
};

// Checks scalars, requirements and memory.
opgen_status og_bind_operands(const struct og_signature *signature,
                              const struct og_arguments *arguments,
                              const struct og_geometry *geometry, struct og_operands *operands);
// Decides on the copies that these launches need, and lays them out.
void og_choose_copies(const struct og_signature *signature, const struct og_launches *launches,
                      const struct og_geometry *geometry, struct og_operands *operands);
size_t og_workspace_bytes(const struct og_launches *launches, const struct og_operands *operands);

// Where a call's copies and scratch lie.
struct og_placement {
    const struct og_geometry *geometry;
    const struct og_operands *operands;
    uint64_t workspace, copies;
};

struct og_placement og_place(const struct og_launches *launches, const struct og_geometry *geometry,
                             const struct og_operands *operands, uint64_t workspace);
struct og_copy og_placed_copy(const struct og_placement *placement, int param);
void og_apply_patches(const struct og_launch *launch, const struct og_placement *placement,
                      unsigned char *params);

// Queues the launches. If the driver refuses a cooperative one before any harm is done, this fails
// with `*may_retry` set.
opgen_status og_launch_prepared(const struct og_call *call, struct og_prepared *prepared,
                                const opgen_options *options, bool *may_retry);

#endif
