// Runs the tables in messages/. Cases are separated by blank lines; each is a file of its own, and
// its `//| ` lines are exactly what the compiler must say about it.
#include "harness.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char MARK[] = "//| ";

static bool case_holds(const char *path, struct text *source, struct text *expected) {
    const char *said = load_text(text_string(source)).messages;
    bool holds = strcmp(said, text_string(expected)) == 0;
    if (!holds)
        print_error("%s:\n%sexpected:\n%sbut got:\n%s\n", path, text_string(source),
                    text_string(expected), said);
    *source = *expected = (struct text){.arena = &scratch};
    return holds;
}

static int count_failures(const char *path) {
    FILE *table = fopen(path, "r");
    assert_non_null(table);
    struct text source = {.arena = &scratch}, expected = source;
    int failures = 0;
    char line[1024];
    while (fgets(line, sizeof line, table)) {
        if (line[0] == '\n')
            failures += !case_holds(path, &source, &expected);
        else if (strncmp(line, MARK, strlen(MARK)) == 0)
            text_put(&expected, line + strlen(MARK));
        else
            text_put(&source, line);
    }
    fclose(table);
    return failures + !case_holds(path, &source, &expected);
}

static void every_case_gives_its_messages(void **state) {
    (void)state;
    const char *top = getenv("top_srcdir");
    glob_t tables;
    assert_int_equal(
        glob(FORMAT("%s/tests/language/messages/*.op", top ? top : "."), 0, NULL, &tables), 0);
    int failures = 0;
    for (size_t i = 0; i < tables.gl_pathc; i++)
        failures += count_failures(tables.gl_pathv[i]);
    globfree(&tables);
    assert_int_equal(failures, 0);
}

static void a_flood_of_errors_is_cut_short(void **state) {
    (void)state;
    struct text source = {.arena = &scratch};
    for (int i = 0; i < 100; i++)
        text_printf(&source, "fn f%d(v) = q;\n", i);
    const char *said = load_text(text_string(&source)).messages;
    assert_contains(said, "case.op:20:");
    assert_contains(said, "note: further errors are not shown\n");
    assert_null(strstr(said, "case.op:21:"));
}

static void colour_marks_the_label_and_the_caret(void **state) {
    (void)state;
    struct diagnostics diagnostics = {.text.arena = &scratch, .colour = true};
    struct source source = {"a.op", "one two", 7};
    diagnose(&diagnostics, (struct span){&source, 4, 7}, "wrong");
    assert_string_equal(text_string(&diagnostics.text), "a.op:1:5: \033[1;31merror:\033[0m wrong\n"
                                                        "one two\n\033[1;32m    ^~~\033[0m\n");
}

static void a_long_line_is_shown_around_the_caret(void **state) {
    (void)state;
    const char *said = load_text(FORMAT("%1000s$%1000s", "", "")).messages;
    assert_string_equal(said, FORMAT("case.op:1:1001: error: unexpected character '$'\n"
                                     "...%120s$%119s...\n%123s^\n",
                                     "", "", ""));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        HARNESS_TEST(every_case_gives_its_messages),
        HARNESS_TEST(a_flood_of_errors_is_cut_short),
        HARNESS_TEST(colour_marks_the_label_and_the_caret),
        HARNESS_TEST(a_long_line_is_shown_around_the_caret),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
