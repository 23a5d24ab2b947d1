language_harness = tests/language/harness.c tests/language/harness.h

unit_tests += tests/language/declared
tests_language_declared_SOURCES = tests/language/declared.c $(language_harness)

unit_tests += tests/language/expressions
tests_language_expressions_SOURCES = tests/language/expressions.c $(language_harness)

unit_tests += tests/language/files
tests_language_files_SOURCES = tests/language/files.c $(language_harness)

unit_tests += tests/language/formats
tests_language_formats_SOURCES = tests/language/formats.c $(language_harness)

unit_tests += tests/language/messages_test
tests_language_messages_test_SOURCES = tests/language/messages_test.c $(language_harness)

unit_tests += tests/language/ops
tests_language_ops_SOURCES = tests/language/ops.c $(language_harness)

unit_tests += tests/language/passes
tests_language_passes_SOURCES = tests/language/passes.c $(language_harness)

unit_tests += tests/language/structural
tests_language_structural_LDADD = $(runtime_test_libs)

script_tests += tests/language/axes.op
script_tests += tests/language/keyed.op
script_tests += tests/language/manual.py
script_tests += tests/language/ranking.op
script_tests += tests/language/reductions.op
script_tests += tests/language/scans.op
script_tests += tests/language/set.sh
script_tests += tests/language/stencils.op

EXTRA_DIST += \
	tests/language/calls.md \
	tests/language/fuzz.c \
	tests/language/fuzz.dict \
	tests/language/messages/axes.op \
	tests/language/messages/functions.op \
	tests/language/messages/habits.op \
	tests/language/messages/gradients.op \
	tests/language/messages/keyed.op \
	tests/language/messages/order.op \
	tests/language/messages/reductions.op \
	tests/language/messages/scans.op \
	tests/language/messages/signatures.op \
	tests/language/messages/syntax.op \
	tests/language/messages/values.op \
	tests/language/messages/warnings.op
