libcompiler_a_SOURCES += src/ir/ir.h src/ir/prelude.h
