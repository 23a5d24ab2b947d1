unit_tests += tests/machine/passes
tests_machine_passes_SOURCES = tests/machine/passes.c

probe_sources = \
	tests/machine/probe.c \
	tests/machine/probe.h \
	tests/machine/probe_programs.c \
	tests/machine/probe_threads.c \
	tests/machine/probe_values.c

unit_tests += tests/machine/lowering
tests_machine_lowering_SOURCES = tests/machine/lowering.c $(probe_sources)

script_tests += tests/machine/assembly.sh
if HAVE_CMOCKA
check_PROGRAMS += tests/machine/print_probes
endif
tests_machine_print_probes_SOURCES = tests/machine/print_probes.c $(probe_sources)
