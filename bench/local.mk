check_PROGRAMS += bench/measure
bench_measure_CPPFLAGS = $(AM_CPPFLAGS) -DSOURCE_ROOT='"$(top_srcdir)"'
bench_measure_LDADD = $(opgen_LDADD)
bench_measure_SOURCES =
bench_measure_SOURCES += bench/cases.c
bench_measure_SOURCES += bench/device.c
bench_measure_SOURCES += bench/host.c
bench_measure_SOURCES += bench/job.c
bench_measure_SOURCES += bench/measure.c
bench_measure_SOURCES += bench/measure.h
bench_measure_SOURCES += bench/rig.c
bench_measure_SOURCES += bench/sweep.c

EXTRA_DIST += bench/cases.tsv
EXTRA_DIST += bench/tenfold.tsv
EXTRA_DIST += bench/peers.py
EXTRA_DIST += bench/comparison/__init__.py
EXTRA_DIST += bench/comparison/cases.py
EXTRA_DIST += bench/comparison/compiled.py
EXTRA_DIST += bench/comparison/device.py
EXTRA_DIST += bench/comparison/formulas.py
EXTRA_DIST += bench/comparison/report.py
EXTRA_DIST += bench/comparison/run.py
