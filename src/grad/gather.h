// The gradient of a tensor that is read at positions.
#ifndef OPGEN_GRAD_GATHER_H
#define OPGEN_GRAD_GATHER_H

#include "grad/flow.h"
#include "sema/sema.h"

// The keyed sum through which a read adds to `total`, which is NULL once it has been added.
struct deferred_scatter {
    polynomial *total;
    struct ir_value sum;
    struct span span;
};

// The derived op whose signature and graph are growing. Its signature is `sema->signature`.
struct gatherer {
    struct sema *sema;
    const struct flow *flow;
    og_axis_set outputs;                   // the axes of the forward's outputs
    struct ir_value *extents[OG_MAX_AXES]; // of the axes that gathers have added
    VECTOR(struct ir_value *) required;    // the conditions that they have added
    VECTOR(struct deferred_scatter) scatters;
};

// The axes that a read leaves as they are.
static inline og_axis_set axes_kept_by(const struct og_signature *signature,
                                       const struct ir_value *read) {
    og_axis_set whole =
        read->kind == IR_GATHER ? ir_gathered(read)->axes : signature->params[read->param].axes;
    return whole & ~ir_axis_set(&read->list);
}

static inline const char *name_of_read(const struct og_signature *signature,
                                       const struct ir_value *read) {
    return read->kind == IR_GATHER ? ir_reduction_title(ir_gathered(read))
                                   : signature->params[read->param].name;
}

// gather.c

// Adds to `total` what the tensor gets through `read`: a load, gather or scalar of the forward's.
// `total` is whole only after add_scatters().
void gather_adjoint(struct gatherer *g, const struct ir_value *read, polynomial *total);
// An axis to sum over that is none of the forward's, nor among `taken`. Sums share these axes.
// OG_NONE after an error.
int added_axis(struct gatherer *g, const char *name, struct ir_value *extent, og_axis_set taken);

// keyed.c

// The gradient of any read is a keyed sum. It waits for those of the tensor's other reads.
void defer_scatter(struct gatherer *g, const struct ir_value *read, polynomial *total);
void add_scatters(struct gatherer *g, polynomial *total);

// order.c

// Of a ranking or a cutoff that has an adjoint.
void flow_through_order(struct gatherer *g, const struct ir_value *value);

// substitute.c

// A value of the builder's at these positions. After an error it is the value as it was. Any part
// of the result that is one of `landings` becomes the index along that landing's axis.
struct ir_value *build_at(struct sema *sema, struct builder *b, struct ir_value *value,
                          const struct positions *positions, const struct positions *landings);

#endif
