opsdir = $(pkgdatadir)/ops
dist_ops_DATA = \
	ops/activation.op \
	ops/adamw.op \
	ops/arithmetic.op \
	ops/axpy.op \
	ops/batchnorm.op \
	ops/batchnorm_fused.op \
	ops/batchnorm_sync.op \
	ops/blas.op \
	ops/broadcast.op \
	ops/cast.op \
	ops/compare.op \
	ops/cross_entropy.op \
	ops/dot.op \
	ops/dropout.op \
	ops/fp8.op \
	ops/groupnorm.op \
	ops/layernorm.op \
	ops/quantize.op \
	ops/reduce.op \
	ops/rmsnorm.op \
	ops/rotary.op \
	ops/softmax.op
