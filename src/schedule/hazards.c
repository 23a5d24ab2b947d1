// Finds the inputs that cannot share memory with an output. Sharing is safe when each element is
// read in an earlier kernel, or only by the thread that then writes it.
#include "schedule/schedule.h"

#include <string.h>

// Whether two tensors that are one view have the same element at each position of their axes.
static bool same_dimensions(const struct og_param *a, const struct og_param *b) {
    if (a->partition != b->partition || a->dimension_count != b->dimension_count)
        return false;
    for (int i = 0; i < a->dimension_count; i++) {
        const struct og_dimension *x = &a->dimensions[i], *y = &b->dimensions[i];
        if (x->factor_count != y->factor_count ||
            memcmp(x->factors, y->factors, (size_t)x->factor_count * sizeof(int)) != 0)
            return false;
    }
    return true;
}

static bool only_the_writer_reads(const struct schedule *schedule, const struct kernel *kernel,
                                  const struct sink *store, const struct ir_value *load) {
    const struct og_param *params = schedule->signature->params;
    if (load->list.count || !same_dimensions(&params[load->param], &params[store->index]))
        return false;
    return store->axes != kernel->kept || !kernel_element_values(schedule, kernel)[load->id];
}

static void check_store(struct schedule *schedule, int writer_at, const struct sink *store) {
    const struct kernel *writer = schedule->kernels.items[writer_at];
    for (int at = writer_at; at < schedule->kernels.count; at++) {
        const struct kernel *reader = schedule->kernels.items[at];
        if (!(reader->strategies & writer->strategies))
            continue;
        for (int id = 0; id < schedule->graph.values.count; id++) {
            const struct ir_value *load = schedule->graph.values.items[id];
            if (load->kind == IR_LOAD && reader->operand_of[id] != OG_NONE &&
                (reader != writer || !only_the_writer_reads(schedule, writer, store, load)))
                schedule->hazards[store->index] |= (uint32_t)1 << load->param;
        }
    }
}

void find_hazards(struct schedule *schedule) {
    for (int at = 0; at < schedule->kernels.count; at++) {
        const struct kernel *kernel = schedule->kernels.items[at];
        for (int i = 0; i < kernel->stores.count; i++)
            if (kernel->stores.items[i].source == OG_FROM_PARAM)
                check_store(schedule, at, &kernel->stores.items[i]);
    }
}
