// Semantic analysis, which checks a syntax tree and builds the IR.
//
// An op's body is checked once for each choice of its types, and a function at each call. Whatever
// returns a pointer returns NULL after an error, and passes a NULL operand on without another.
#ifndef OPGEN_SEMA_SEMA_H
#define OPGEN_SEMA_SEMA_H

#include "base/table.h"
#include "ir/ir.h"
#include "lexer/ast.h"

// The limits that docs/language.md states. A step is an expression checked or a value made.
enum {
    SEMA_MAX_SOURCE_BYTES = 2 << 20,
    SEMA_MAX_FILES = 256,
    SEMA_MAX_TYPE_PARAMS = 8,
    SEMA_MAX_INSTANCES = 1024,
    SEMA_MAX_DEPTH = 2 * AST_MAX_DEPTH,
    SEMA_MAX_INSTANCE_STEPS = 100000,
    SEMA_MAX_STEPS = 2000000,
    SEMA_MAX_TERMS = 1000,
    SEMA_SIGNATURE_STEPS = 20, // what an instance costs before its body
};

// A file's functions and imports. The prelude's files share one.
struct unit {
    const struct ast_file *file;
    struct table functions; // its own
    struct table meanings;  // of the names that it has called
    VECTOR(struct unit *) imports;
    bool prelude;
    int visit;                      // the last search to come by
    struct function *found, *rival; // what that search found here
};

// Or a declared reduction.
struct function {
    const struct ast_function *ast;
    struct unit *unit;
    struct table definitions; // of a reduction, by the types of its fields
    bool active, vetted, broken;
};

// Operators on the way to an integer whose author probably expected a float. Each has no source if
// there is none. They are reported if the integer does become a float without a cast.
struct doubt {
    struct span quotient; // a `/` that truncates
    struct span power;    // a `^` with a small number on its right
};

// A value is *open* while literals alone decide its type. It enters the graph only when a use
// settles it, once for each type that is asked of it.
struct value {
    struct ir_value *ir; // NULL while open
    og_axis_set axes;
    struct span span;
    struct open_value *open;
    struct doubt doubt;
    struct value **parts; // if this is not NULL, they are the several results of a call
};

// A position, as i64, for each of some axes.
struct positions {
    struct ir_axis_list list;
    struct ir_value *values[OG_MAX_AXES];
    bool gathers; // a reduction that is read at them is stored, and not computed again
};

struct open_value {
    bool is_float, failed;
    int depth;
    struct literal least, most; // bounds on the integer literals in it
    // One of these four says what it is.
    const struct literal *literal;
    const struct builtin *builtin;
    const struct ir_value *reduction;  // lacks its type and operand
    const struct positions *positions; // at which the first operand is read
    struct value *operands[3];
    struct value *settled[OG_TYPE_END];
};

struct binding {
    struct ast_name name;
    int param; // of the op, or OG_NONE
    struct value *value;
    bool assigned, used;
    bool updated; // it is assigned at positions
};

// A function's one parameter after `over` stands for all the axes that the call lists. The list is
// empty while a function is vetted, and after an error in the axis's declaration.
struct axis_name {
    struct ast_name name;
    struct ir_axis_list list;
    bool declared; // by an `axis` statement of this scope
};

// A position that the source gives, with no `else`.
struct written_position {
    int axis;
    const struct ir_value *value;
    struct span span;
};

// The names in one op, in one call of a function, or in one part of a reduction.
struct scope {
    struct unit *unit;
    const struct function *function; // NULL in an op
    const struct ast_clause *clause; // of a reduction, or NULL
    struct ast_name call;            // what led here from the op, if anything
    struct table names;
    VECTOR(struct binding *) bindings;
    struct table axes; // of struct axis_name
};

struct sema {
    struct arena *arena;
    struct diagnostics *diagnostics;
    struct table said; // so that each instance does not repeat a message
    int errors;        // repeats included
    int steps, instance_steps, depth, visits;
    bool exhausted; // the file has passed its limit, and that has been said
    bool vetting;   // a function is being checked without arguments

    const struct ast_op *op;
    struct og_signature *signature;
    struct span axis_spans[OG_MAX_AXES];          // where each is first named
    struct ir_value *ragged_indices[OG_MAX_AXES]; // as last found, perhaps in another graph
    struct ir_graph *graph;
    const struct ir_graph *body; // `graph` is another while a default or a merge is checked
    struct scope *scope;
    VECTOR(struct written_position) positions;
    VECTOR(struct og_requirement) requirements;
};

// report.c

#define SEMA_FORMAT __attribute__((format(printf, 3, 4)))
void *sema_error(struct sema *sema, struct span span, const char *format, ...) SEMA_FORMAT;
void *sema_error_with_note(struct sema *sema, struct span span, const char *message,
                           struct span place, const char *note);
void sema_warning(struct sema *sema, struct span span, const char *format, ...) SEMA_FORMAT;
// Reports a second `what` called `name`, and shows the first.
void *sema_duplicate(struct sema *sema, const char *what, struct ast_name name, struct span first);
// Counts steps. False once a limit is passed.
bool sema_spend(struct sema *sema, int steps, struct span span);
// Counts a statement. False if its body is checked no further: past a limit or a syntax error.
bool sema_reach(struct sema *sema, const struct ast_statement *statement, struct span owner);

// The nearest of the names offered to a misspelt one. Start as `{.wanted = name}`.
struct suggestion {
    const char *wanted, *best;
    int distance;
};

void sema_offer(struct suggestion *suggestion, const char *name);
// Built-in names lie close to many that mean something else, so they are offered more warily.
void sema_offer_built_in(struct suggestion *suggestion, const char *name);
// Reports "unknown WHAT 'NAME'", with the suggestion if there is one.
void *sema_unknown(struct sema *sema, const char *what, struct ast_name name,
                   const struct suggestion *suggestion);
// The end of a message about a name that is never assigned.
const char *sema_meant_to_be(struct sema *sema, const struct suggestion *suggestion);

// foreign.c. Both give NULL for a name that they do not know.

const char *sema_foreign_type(const char *name);                        // its name here
const char *sema_foreign_function(struct sema *sema, const char *name); // advice

// value.c

// Adds `ir` to the graph, with its operands' axes, and wraps it.
struct value *sema_emit(struct sema *sema, struct ir_value ir);
struct value *sema_wrap(struct sema *sema, struct ir_value *ir); // one that is in the graph
struct value *sema_constant(struct sema *sema, opgen_type type, uint64_t bits, struct span span);
// An open value. It takes its kind and bounds from `open` and from the operands in `typed_alike`.
struct value *sema_open(struct sema *sema, struct open_value open, unsigned typed_alike,
                        struct span span);
struct value *sema_literal(struct sema *sema, struct literal literal, struct span span);
// A copy that also has these doubts.
struct value *sema_doubt(struct sema *sema, struct value *value, struct doubt doubt);
void sema_warn_of_power(struct sema *sema, struct span span);
bool sema_is_float(const struct value *value);
// Its type; for an open value, the one that it takes without a context.
opgen_type sema_type_of(const struct value *value);
opgen_type sema_promote(opgen_type a, opgen_type b);
// As stored in `type` and loaded again. A literal must fit, unless the conversion is a cast.
struct value *sema_convert(struct sema *sema, struct value *value, opgen_type type);
struct value *sema_cast(struct sema *sema, struct value *value, opgen_type type, struct span span);
// As an assignment to `target` converts: to og_type_wide(type), ready to be rounded only once.
struct value *sema_assignable(struct sema *sema, struct value *value, opgen_type type,
                              struct ast_name target);
struct value *sema_bitcast(struct sema *sema, struct value *value, opgen_type type,
                           struct span span);

// builtin.c

// The operator or function with that arity if there is one, else with any; or NULL.
const struct builtin *sema_find_builtin(const struct sema *sema, const char *name, int arity);
void sema_offer_builtins(const struct sema *sema, struct suggestion *suggestion);
int sema_builtin_arity(const struct builtin *builtin);
struct value *sema_apply(struct sema *sema, const struct builtin *builtin,
                         struct value *const operands[], struct span span);
// Builds an open operation in a wide type.
struct value *sema_settle_operation(struct sema *sema, const struct value *value, opgen_type type);

// reduction.c

// A reduction's number, or OG_NONE.
int sema_find_reduction(const char *name);
struct value *sema_reduce(struct sema *sema, enum ir_reduction reduction,
                          const struct ast_expr *call);
// Of an operand that is not open, and has the axes.
struct value *sema_reduce_over(struct sema *sema, enum ir_reduction reduction,
                               struct value *operand, const struct ir_axis_list *list,
                               struct span span);
// An equal value that has these axes too.
struct value *sema_spread(struct sema *sema, struct value *value, og_axis_set axes,
                          struct span span);
// Where a result of the reduction, which has only its keys for operands, is of no values.
struct value *sema_lacks_values(struct sema *sema, const struct ir_value *reduction);
// Whether `present`, the axes of the operands, suit what the call lists.
bool sema_check_combined(struct sema *sema, const struct ast_expr *call,
                         const struct ir_value *reduction, og_axis_set present);
struct value *sema_settle_reduction(struct sema *sema, const struct value *value, opgen_type type);
struct value *sema_call_reduction(struct sema *sema, struct function *function,
                                  const struct ast_expr *call);

// keyed.c

// Gives `keyed` the axes and the keys after `into`, or between the brackets of an assignment.
bool sema_read_keys(struct sema *sema, const struct ast_expr *expr, struct ir_value *keyed);
// Whether the axes after `into` are new, where the operands have `present`.
bool sema_check_into(struct sema *sema, const struct ast_expr *call, const struct ir_value *value,
                     og_axis_set present);
void sema_update(struct sema *sema, const struct ast_statement *statement);

// order.c

// The reduction whose extremes a name such as `largest` ranks, or OG_NONE.
int sema_find_order(const char *name);
void sema_offer_orders(struct suggestion *suggestion);
struct value *sema_order(struct sema *sema, enum ir_reduction reduction,
                         const struct ast_expr *call);
struct value *sema_cutoff(struct sema *sema, const struct ast_expr *call);

// declared.c

void sema_vet_reduction(struct sema *sema, struct function *function);
// `reduction` has its axes, and lacks the rest.
struct value *sema_reduce_declared(struct sema *sema, struct function *function,
                                   struct value *const operands[], struct ir_value reduction,
                                   struct ast_name call);
// Why a name of the reduction being checked cannot be read here; NULL if it has no such name.
const char *sema_explain_in_reduction(struct sema *sema, const char *name);

// laws.c

// For each, a field of the state that was seen to depend on it, or OG_NONE.
struct broken_laws {
    int order, grouping;
};

// `reduction` has its definition and its operands, which `each` made from the id `first` on.
struct broken_laws sema_try_merge(struct sema *sema, const struct ir_value *reduction, int first);

// encoding.c

struct value *sema_encoding(struct sema *sema, const struct ast_expr *call);

// expression.c

struct value *sema_expr(struct sema *sema, const struct ast_expr *expr);
struct value **sema_operands(struct sema *sema, const struct ast_expr *expr);
// `a SYMBOL b`
struct value *sema_operate(struct sema *sema, struct value *a, const char *symbol, struct value *b,
                           struct span span);
// `condition ? a : b`
struct value *sema_choose(struct sema *sema, struct value *condition, struct value *a,
                          struct value *b, struct span span);
// Whether a call has `count` arguments and no `over`.
bool sema_check_arity(struct sema *sema, const struct ast_expr *call, int count);

// scope.c

struct binding *sema_bind(struct sema *sema, struct ast_name name, int param);
// Without arguments every parameter is NULL, which silences all that depends on its type.
void sema_bind_params(struct sema *sema, const ast_names *params, struct value *const arguments[]);
struct value *sema_read_name(struct sema *sema, struct ast_name name);
const struct ast_statement *sema_find_assignment(const ast_statements *body, const char *name);
// Checks `name = value;`, and stores the value if the name is an output's.
void sema_assign(struct sema *sema, const struct ast_statement *statement);
// Checks any statement but `return`.
void sema_statement(struct sema *sema, const struct ast_statement *statement);
void sema_warn_of_unused(struct sema *sema);

// selection.c

struct ir_value *sema_position(struct sema *sema, const struct ast_expr *expr); // as i64
// Whether a name that has been checked stands for one axis, and that is no group.
bool sema_is_single_axis(struct sema *sema, struct ast_name name, const char *what);
struct value *sema_select(struct sema *sema, const struct ast_expr *selection);
struct value *sema_settle_selection(struct sema *sema, const struct value *value, opgen_type type);
// Reports the written positions that are constant and out of range.
void sema_check_positions(struct sema *sema);

// substitute.c

// What `value` is at these positions, which must be in range for the result to mean anything.
struct value *sema_substitute(struct sema *sema, struct ir_value *value,
                              const struct positions *positions, struct span span);

// function.c

static inline const char *sema_kind_of(const struct ast_function *function) {
    return function->reduction ? "reduction" : "function";
}

void sema_declare_functions(struct sema *sema, struct unit *unit, const struct ast_file *file);
// Finds the faults that no argument could mend, so that an uncalled function is checked too.
void sema_vet_function(struct sema *sema, struct function *function);
// NULL, without an error, if the user wrote none of that name.
struct function *sema_find_function(struct sema *sema, struct ast_name name);
// Offers either those that take `over`, or the others.
void sema_offer_functions(struct sema *sema, struct suggestion *suggestion, bool reductions);
struct value *sema_function_body(struct sema *sema, const struct ast_function *ast);
struct value *sema_inline(struct sema *sema, struct function *function,
                          struct value *const arguments[], const struct ir_axis_list *axes,
                          struct ast_name call);
// Checks a call of a function or a declared reduction, which must give `results` values.
struct value *sema_call_function(struct sema *sema, struct function *function,
                                 const struct ast_expr *call, int results);

// type.c

// These two give OG_NO_TYPE, without an error, for other names. The second knows built-in ones too.
opgen_type sema_type_param(const struct sema *sema, const char *name);
opgen_type sema_find_type(const struct sema *sema, const char *name);
void sema_offer_types(const struct sema *sema, struct suggestion *suggestion);
bool sema_is_type_function(const char *name);
opgen_type sema_type(struct sema *sema, const struct ast_expr *expr); // OG_NO_TYPE after an error

struct type_choices {
    int count;
    opgen_type types[OG_TYPE_END];
};

struct type_choices sema_type_choices(struct sema *sema, const struct ast_type_param *param);

// axis.c

int sema_find_axis(const struct og_signature *signature, const char *name); // or OG_NONE
int sema_declare_axis(struct sema *sema, const struct ast_axis *axis);      // likewise
// Adds an axis that is in no tensor, under this name or one like it. OG_NONE after an error.
int sema_add_axis(struct sema *sema, struct ast_name name);
struct axis_name *sema_name_axes(struct sema *sema, struct ast_name name, struct ir_axis_list list);
bool sema_axis_list(struct sema *sema, const ast_names *names, struct ir_axis_list *list);
// Where `names`, which have been checked, mention the axis.
struct span sema_axis_span(const struct sema *sema, const ast_names *names, int axis);
void sema_shape(struct sema *sema, const struct ast_param *ast, struct og_param *param);
// Reports an axis whose rank or extent the required arguments leave open.
void sema_check_solvable(struct sema *sema);
const char *sema_axis_names(struct sema *sema, og_axis_set axes);

// extent.c

void sema_axis_statement(struct sema *sema, const struct ast_statement *statement);
// Makes an i64 of sizes and scalars the axis's extent. False after an error.
bool sema_give_extent(struct sema *sema, int axis, const struct ir_value *extent, struct span span);
// Makes the axis ragged, with an i64 extent that is not negative. Gives its index.
struct value *sema_make_ragged(struct sema *sema, int axis, struct ir_value *extent,
                               struct span span);
struct ir_value *sema_ragged_extent(struct sema *sema, int axis);
// Whether the extents of the ragged ones among `axes` vary along none of `removed`. If one does,
// it reports that, followed by `advice`.
bool sema_keeps_extents(struct sema *sema, og_axis_set axes, og_axis_set removed, struct span span,
                        const char *advice);
// Fixes each computed axis whose extent is the same in every call. Gives the first whose extent is
// negative or not the one that it is fixed at already, with that extent; else OG_NONE.
int sema_fold_extents(struct og_signature *signature, int64_t *bad_extent);
// Does that for the op being checked, and reports such an axis.
void sema_check_extents(struct sema *sema);
struct value *sema_size(struct sema *sema, const struct ir_axis_list *list, struct span span);
struct value *sema_index(struct sema *sema, const struct ir_axis_list *list, struct span span);
// The row-major position along `list`, where `positions` stand in for the indices that they name.
struct value *sema_index_at(struct sema *sema, const struct ir_axis_list *list,
                            const struct positions *positions, struct span span);

// signature.c

// Fills in the parameters and axes, once the types are chosen.
void sema_signature(struct sema *sema);

// require.c

// Gives what the host cannot evaluate, such as "'index'", or NULL if all is well.
const char *sema_formula(struct sema *sema, const struct ir_value *value,
                         struct og_formula *formula);
void sema_require(struct sema *sema, const struct ast_statement *statement);
// Adds a condition on sizes, unless there is one with that message.
void sema_require_sizes(struct sema *sema, const struct value *holds, const char *message);
// Adds what the finished graph's reductions need, and hands the requirements to the signature.
void sema_finish_requirements(struct sema *sema);

// op.c

void sema_store(struct sema *sema, const struct binding *target);
// Adds an instance to the program for each choice of types.
void sema_op(struct sema *sema, struct unit *unit, const struct ast_op *op,
             struct ir_program *program);

#endif
