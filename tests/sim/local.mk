sim_harness = tests/sim/harness.c tests/sim/harness.h
sim_test_libs = libsim.la $(CMOCKA_LIBS) -lm

unit_tests += tests/sim/warps
tests_sim_warps_SOURCES = tests/sim/warps.c $(sim_harness)
tests_sim_warps_LDADD = $(sim_test_libs)

unit_tests += tests/sim/arithmetic
tests_sim_arithmetic_SOURCES = tests/sim/arithmetic.c $(sim_harness)
tests_sim_arithmetic_LDADD = $(sim_test_libs)

unit_tests += tests/sim/detectors
tests_sim_detectors_SOURCES = tests/sim/detectors.c $(sim_harness)
tests_sim_detectors_LDADD = $(sim_test_libs)

unit_tests += tests/sim/driver
tests_sim_driver_SOURCES = tests/sim/driver.c $(sim_harness)
tests_sim_driver_LDADD = $(sim_test_libs)

unit_tests += tests/sim/instructions
tests_sim_instructions_SOURCES = tests/sim/instructions.c $(sim_harness)
tests_sim_instructions_LDADD = libruntime.la $(sim_test_libs)
