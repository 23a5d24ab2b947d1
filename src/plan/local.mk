libruntime_la_SOURCES += src/plan/binding.h src/plan/plan.h
libruntime_la_SOURCES += src/plan/bind.h
