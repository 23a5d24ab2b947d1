EXTRA_DIST += src/sim/sim.h
