// The graph of blocks, and the removal of what control flow makes needless.
#include "machine/passes.h"

// The jump or return that ends the block, or NULL.
static struct m_instruction *terminator(const struct m_kernel *k, int block) {
    const struct m_block *range = &k->blocks.items[block];
    if (range->first == range->end)
        return NULL;
    struct m_instruction *last = &k->code.items[range->end - 1];
    return last->opcode == MI_JUMP || last->opcode == MI_RETURN ? last : NULL;
}

int m_successors(const struct m_kernel *k, int block, int successors[2]) {
    const struct m_instruction *last = terminator(k, block);
    int count = 0;
    if ((!last || last->guard) && block + 1 < k->blocks.count)
        successors[count++] = block + 1;
    if (last && last->opcode == MI_JUMP && m_destination(k, last)->block >= 0)
        successors[count++] = m_destination(k, last)->block;
    return count;
}

void m_remove_unreachable(struct m_kernel *k) {
    bool *reached = ARENA_ARRAY(k->arena, bool, k->blocks.count);
    int *pending = ARENA_ARRAY(k->arena, int, k->blocks.count);
    int pending_count = 1;
    reached[0] = true;
    while (pending_count) {
        int successors[2];
        for (int i = m_successors(k, pending[--pending_count], successors); i-- > 0;) {
            if (!reached[successors[i]])
                pending[pending_count++] = successors[i];
            reached[successors[i]] = true;
        }
    }
    for (int block = 0; block < k->blocks.count; block++)
        if (!reached[block])
            k->blocks.items[block].end = k->blocks.items[block].first;
}

static bool does_nothing(const struct m_kernel *k, const struct m_block *block) {
    for (int i = block->first; i < block->end; i++) {
        enum m_opcode opcode = k->code.items[i].opcode;
        if (opcode != MI_NONE && opcode != MI_COMMENT)
            return false;
    }
    return true;
}

void m_remove_idle_jumps(struct m_kernel *k) {
    for (int label = 0; label < k->labels.count; label++)
        k->labels.items[label].is_used = false;
    int next_busy = k->blocks.count;
    for (int block = k->blocks.count; block-- > 0;) {
        struct m_instruction *last = terminator(k, block);
        if (last && last->opcode == MI_JUMP) {
            struct m_label_facts *label = m_destination(k, last);
            if (label->block > block && label->block <= next_busy)
                last->opcode = MI_NONE;
            else
                label->is_used = true;
        }
        if (!does_nothing(k, &k->blocks.items[block]))
            next_busy = block;
    }
}

void m_compact(struct m_kernel *k) {
    int kept = 0;
    for (struct m_block *block = k->blocks.items; block < k->blocks.items + k->blocks.count;
         block++) {
        int first = kept;
        for (int i = block->first; i < block->end; i++)
            if (k->code.items[i].opcode != MI_NONE)
                k->code.items[kept++] = k->code.items[i];
        block->first = first;
        block->end = kept;
    }
    k->code.count = kept;
}
