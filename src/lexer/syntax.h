// What the scanner and the grammar share, and the helpers that keep their actions short.
#ifndef OPGEN_LEXER_SYNTAX_H
#define OPGEN_LEXER_SYNTAX_H

#include "lexer/ast.h"

struct parser {
    struct arena *arena;
    struct diagnostics *diagnostics;
    struct ast_file *file;
    void *scanner;
    struct span lexeme; // the scanner's last match, which may be a space or a comment
    struct span token, previous, earlier; // the last three that it returned
    struct span first;                    // of the statement or declaration that `previous` is in
    VECTOR(struct span) open;             // the brackets before `token` that are not closed yet
    bool too_deep;                        // has been reported
    bool lost; // an error has cost more than statements, so checking the rest would mislead
};

// In scanner.l and parser.y.
void scanner_start(struct parser *parser);
void parser_run(struct parser *parser);

// Makes `token` the previous one.
void syntax_pass_token(struct parser *parser);

// Each takes the scanner's last match. Those that give NULL have reported why.
const char *syntax_word(struct parser *parser);
const char *syntax_string(struct parser *parser);
struct ast_expr *syntax_number(struct parser *parser, bool is_float);
void syntax_stray_character(struct parser *parser);

struct ast_expr *syntax_node(struct parser *parser, enum ast_kind kind, struct ast_name name);
// These three return `node`, whose span then reaches over what was added.
struct ast_expr *syntax_add(struct parser *parser, struct ast_expr *node, struct ast_expr *operand);
struct ast_expr *syntax_add_key(struct parser *parser, struct ast_expr *node, struct ast_name axis,
                                struct ast_expr *key);
struct ast_expr *syntax_cover(struct ast_expr *node, struct span span);
// `second` may be NULL.
struct ast_expr *syntax_operator(struct parser *parser, struct span symbol, struct ast_expr *first,
                                 struct ast_expr *second);

// Stands for what recovery has passed over, from the end of one span to that of another.
struct ast_statement syntax_skipped(struct parser *parser, struct span after, struct span last);
void syntax_too_deep(struct parser *parser, struct span span);
// Reports the last token, where one of `expected` should have been.
void syntax_unexpected(struct parser *parser, const char *const *expected, int count);

// An unexpected token, and what lies around it.
struct mishap {
    const char *first; // token of the statement or declaration
    const char *open;  // the innermost bracket
    const char *earlier, *before, *token;
    const char *next; // character that is not a blank
    const char *expected;
    bool cut_short; // a comment follows `before`, and seems to hold the rest of the statement
};

// advice.c. Both give NULL if there is nothing to say.
const char *syntax_advice(const struct mishap *mishap);
// Why a binary operation may not mean what it seems to.
const char *syntax_doubt(const struct ast_expr *operation);

#endif
