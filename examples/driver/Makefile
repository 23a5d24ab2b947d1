# Launches a kernel with the Driver API alone. The program contains nothing of opgen.
# On the simulator: make DEVICE=sim DRIVER=libopgen-sim.so
OPGEN = opgen
PYTHON = python3
DEVICE = gpu
DRIVER = libcuda.so.1

check: example
	./example $(DRIVER) batchnorm.ptx

example: main.c plan.c plan.h
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ main.c plan.c -ldl -lm

plan.c: plan.json plan_to_c.py
	$(PYTHON) plan_to_c.py <$< >$@

plan.json: batchnorm.ptx
	$(OPGEN) plan $< --device $(DEVICE) x=8x2x4096:f32 save_mean=2 >$@

batchnorm.ptx:
	$(OPGEN) batchnorm.op --op batchnorm_train --type T=f32 -o $@

.PHONY: check
.DELETE_ON_ERROR:
