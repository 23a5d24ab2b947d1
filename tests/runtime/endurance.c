// Mixed ops on several streams, directly and in replayed graphs, beside a slow kernel that is not
// opgen's. Nothing may hang, and every result must have the bits of the first. A GPU gets over
// 100,000 launches.
#include "support.h"

enum { LANES = 4, OPS = 3 };

static const char tally_source[] =
    "op tally(a: f32[N], b: f32[N], inout wrong: f32[], inout runs: f32[]) {\n"
    "    wrong = wrong + f32(sum(a != b over N));\n"
    "    runs = runs + 1;\n"
    "}\n";

// Holds its multiprocessors for two million cycles.
static const char stranger_ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                                   ".visible .entry linger() {\n"
                                   "    .reg .u64 end, now;\n"
                                   "    .reg .pred early;\n"
                                   "    mov.u64 end, %clock64;\n"
                                   "    add.u64 end, end, 2000000;\n"
                                   "again:\n"
                                   "    mov.u64 now, %clock64;\n"
                                   "    setp.lt.u64 early, now, end;\n"
                                   "    @early bra again;\n"
                                   "    ret;\n"
                                   "}\n";

static opgen_module *sample, *judge;
static opgen_tensor x, expected[OPS];

struct lane {
    opgen_options options;
    void *graph, *executable;
    opgen_tensor out, wrong, runs;
};

// Runs one of the ops into the start of `out`, and returns the part that it wrote.
static opgen_tensor run_op(int op, const opgen_tensor *out, const opgen_options *options) {
    opgen_tensor y = *out, rows = VIEW(x.data, OPGEN_F32, x.shape[0] / 100, 100);
    opgen_tensor result = opgen_contiguous(y.data, OPGEN_F32, 0, NULL);
    y.shape[0] = op == 0 ? x.shape[0] : op == 1 ? 100 : 1;
    if (op == 0)
        assert_ok(opgen_call(sample, "center", ARGS(NAMED(x), NAMED(y)), options));
    else if (op == 1)
        assert_ok(
            opgen_call(sample, "columns", ARGS(opgen_arg_tensor("x", &rows), NAMED(y)), options));
    else
        assert_ok(opgen_call(sample, "inner",
                             ARGS(NAMED(x), opgen_arg_tensor("y", &x), NAMED(result)), options));
    return y;
}

static void run_round(const struct lane *lane) {
    for (int op = 0; op < OPS; op++) {
        opgen_tensor a = run_op(op, &lane->out, &lane->options), b = expected[op];
        assert_ok(opgen_call(judge, "tally",
                             ARGS(NAMED(a), NAMED(b), opgen_arg_tensor("wrong", &lane->wrong),
                                  opgen_arg_tensor("runs", &lane->runs)),
                             &lane->options));
    }
}

static opgen_tensor zero_element(void) {
    opgen_tensor element = opgen_contiguous(device_vector(1, 0).data, OPGEN_F32, 0, NULL);
    assert_ok(opgen_copy_to_device(element.data, &(float){0}, sizeof(float)));
    return element;
}

static void open_lane(struct lane *lane) {
    *lane = (struct lane){.out = device_vector(x.shape[0], 0), zero_element(), zero_element()};
    assert_ok(OG_CU(StreamCreate, &lane->options.stream, OG_CU_STREAM_NON_BLOCKING));
    assert_ok(OG_CU(StreamBeginCapture, lane->options.stream, OG_CU_CAPTURE_GLOBAL));
    run_round(lane);
    assert_ok(OG_CU(StreamEndCapture, lane->options.stream, &lane->graph));
    assert_ok(OG_CU(GraphInstantiateWithFlags, &lane->executable, lane->graph, 0));
}

static void close_lane(const struct lane *lane, int rounds) {
    assert_ok(opgen_synchronize(lane->options.stream));
    assert_int_equal(read_element(&lane->runs, 0), rounds * OPS);
    assert_int_equal(read_element(&lane->wrong, 0), 0);
    assert_ok(OG_CU(GraphExecDestroy, lane->executable) || OG_CU(GraphDestroy, lane->graph) ||
              OG_CU(StreamDestroy, lane->options.stream));
}

static void make_inputs(void) {
    struct compilation tally = compile_ops("tally.op", tally_source, 80);
    judge = load_ptx(&tally.ptx);
    sample = load_sample_module();
    // Tenths round, so that the order of a sum shows in its bits.
    x = device_vector(sample_length(), 1);
    assert_ok(opgen_call(sample, "scale",
                         ARGS(NAMED(x), opgen_arg_float("by", 0.1), opgen_arg_tensor("y", &x)),
                         NULL));
    for (int op = 0; op < OPS; op++) {
        opgen_tensor room = device_vector(x.shape[0], 0);
        expected[op] = run_op(op, &room, NULL);
    }
    assert_ok(opgen_synchronize(NULL));
}

static void gives_the_same_bits_under_load(void **state) {
    (void)state;
    struct og_scope scope;
    struct lane lanes[LANES];
    void *stranger = NULL, *linger = NULL, *strangers_stream = NULL;
    open_device();
    assert_ok(og_scope_enter(&scope, NULL));
    make_inputs();
    for (int i = 0; i < LANES; i++)
        open_lane(&lanes[i]);
    // The simulator runs one launch at a time, so there the stranger would meet nobody.
    if (!on_simulator())
        assert_ok(OG_CU(ModuleLoadDataEx, &stranger, stranger_ptx, 0, NULL, NULL) ||
                  OG_CU(ModuleGetFunction, &linger, stranger, "linger") ||
                  OG_CU(StreamCreate, &strangers_stream, OG_CU_STREAM_NON_BLOCKING));

    int rounds = on_simulator() ? 3 : 100000 / (2 * OPS * LANES) + 1;
    for (int round = 0; round < rounds; round++) {
        if (linger && round % 8 == 0)
            assert_ok(
                OG_CU(LaunchKernel, linger, 40, 1, 1, 1024, 1, 1, 0, strangers_stream, NULL, NULL));
        for (int i = 0; i < LANES; i++)
            if ((round + i) % 3 == 0)
                assert_ok(OG_CU(GraphLaunch, lanes[i].executable, lanes[i].options.stream));
            else
                run_round(&lanes[i]);
    }
    for (int i = 0; i < LANES; i++)
        close_lane(&lanes[i], rounds);
    opgen_module_free(sample);
    opgen_module_free(judge);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(gives_the_same_bits_under_load)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
