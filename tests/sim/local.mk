sim_harness = tests/sim/harness.c tests/sim/harness.h
sim_test_libs = libsim.la $(CMOCKA_LIBS) -lm

unit_tests += tests/sim/warps
tests_sim_warps_SOURCES = tests/sim/warps.c $(sim_harness)
tests_sim_warps_LDADD = $(sim_test_libs)
