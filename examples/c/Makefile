# Compiles three of the library's files to PTX, which the program loads when it runs.
OPGEN = opgen
OPGEN_CFLAGS = $(shell pkg-config --cflags opgen)
OPGEN_LIBS = $(shell pkg-config --libs opgen)

check: example batchnorm.ptx dot.ptx broadcast.ptx
	./example

example: main.c
	$(CC) $(CFLAGS) $(OPGEN_CFLAGS) $(LDFLAGS) -o $@ $< $(OPGEN_LIBS) -lm

# opgen finds a bare name in its installed library.
%.ptx:
	$(OPGEN) $*.op --type T=f32 -o $@

.PHONY: check
