// What the files that emit scans share. A kernel with scans takes a row's elements in order, a
// chunk at a time. In a chunk each thread has a few *runs* of adjacent elements: the vectors of its
// items, or with `has_long_runs` all its items, for each column.
#ifndef OPGEN_EMIT_SCAN_H
#define OPGEN_EMIT_SCAN_H

#include "emit/emitter.h"

// ---- scan.c

// Starts the states that the scans of a pass carry from chunk to chunk.
struct scans *start_scans(struct emitter *e, int pass);
// Gives them their results in the chunk at hand. Every thread of the block must come here.
void scan_chunk(struct emitter *e, const struct scans *scans);
// Likewise for a scan in a thread's loop, with those of `pending` that can share its barriers.
void scan_in_loop(struct emitter *e, const struct node *scan, struct node_list pending);

// ---- scan_lanes.c. A record holds the states of `folds`, in which one fold may come many times.

// Of the elements of `first`, and then of `second`.
struct record merge_in_order(struct emitter *e, struct node_list folds, struct record first,
                             struct record second);
struct record select_record(struct emitter *e, m_value condition, struct record a, struct record b);

// The merged states of the earlier threads of a row, and of them all.
struct prefix {
    struct record before, total;
};

// Each lane's state, after those of the row's earlier lanes in its warp.
struct record scan_warp(struct emitter *e, struct node_list folds, struct record own);
// Splits what scan_warp() gave. The first lane has `start` before it.
struct prefix split_warp(struct emitter *e, struct record scanned, struct record start);
struct prefix scan_block(struct emitter *e, struct node_list folds, struct record warp_total);

// ---- scan_team.c

// The number by which the block finds its work. A launch that only clears jumps to `end`.
m_value take_ticket(struct emitter *e, m_label end);
// Publishes the block's total, and gives the merged totals of the team's earlier members.
struct record look_back(struct emitter *e, struct node_list folds, struct record total);

#endif
