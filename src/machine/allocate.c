// Linear scan, for each class of registers. PTX has as many as we declare, so nothing spills: the
// aim is short names and a declaration that tells how many are in use.
#include "machine/passes.h"

// Registers chained by position, which sorts them in linear time.
struct buckets {
    m_operand *first, *next;
};

static struct buckets new_buckets(const struct m_kernel *k) {
    return (struct buckets){ARENA_ARRAY(k->arena, m_operand, m_read_position(k->code.count)),
                            ARENA_ARRAY(k->arena, m_operand, k->registers.count)};
}

static void put(struct buckets *buckets, int position, m_operand r) {
    buckets->next[r] = buckets->first[position];
    buckets->first[position] = r;
}

// The numbers of one class that are not in use, as a heap with the lowest on top.
struct pool {
    int *numbers;
    int count;
};

static void give_back(struct pool *pool, int number) {
    int at = pool->count++;
    for (; at && pool->numbers[(at - 1) / 2] > number; at = (at - 1) / 2)
        pool->numbers[at] = pool->numbers[(at - 1) / 2];
    pool->numbers[at] = number;
}

static int take_lowest(struct pool *pool) {
    int *numbers = pool->numbers;
    int lowest = numbers[0], last = numbers[--pool->count], at = 0;
    for (int child = 1; child < pool->count; at = child, child = 2 * child + 1) {
        child += child + 1 < pool->count && numbers[child + 1] < numbers[child];
        if (numbers[child] >= last)
            break;
        numbers[at] = numbers[child];
    }
    numbers[at] = last;
    return lowest;
}

static void remove_moves_in_place(struct m_kernel *k) {
    const struct m_register *registers = k->registers.items;
    for (int i = 0; i < k->code.count; i++) {
        const m_operand *operands = k->code.items[i].operands;
        if (k->code.items[i].opcode == MI_MOV && m_is_register(operands[1]) &&
            registers[operands[0]].number == registers[operands[1]].number)
            k->code.items[i].opcode = MI_NONE;
    }
}

void m_allocate(struct m_kernel *k, const struct m_interval *intervals, bool share) {
    struct m_register *registers = k->registers.items;
    struct buckets starts = new_buckets(k), ends = new_buckets(k);
    for (m_operand r = k->registers.count; r-- > 1;) {
        if (intervals[r].end)
            put(&starts, intervals[r].start, r);
        if (intervals[r].end && share)
            put(&ends, intervals[r].end, r);
    }
    struct pool pools[M_CLASS_COUNT];
    for (int class = 0; class < M_CLASS_COUNT; class ++)
        pools[class] = (struct pool){ARENA_ARRAY(k->arena, int, k->registers.count), 0};
    for (int position = 0; position < m_read_position(k->code.count); position++) {
        for (m_operand r = starts.first[position]; r; r = starts.next[r]) {
            struct pool *pool = &pools[registers[r].class];
            registers[r].number =
                pool->count ? take_lowest(pool) : k->declared[registers[r].class]++;
        }
        for (m_operand r = ends.first[position]; r; r = ends.next[r])
            give_back(&pools[registers[r].class], registers[r].number);
    }
    remove_moves_in_place(k);
}
