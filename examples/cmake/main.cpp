// The library's layer norm from C++, on values whose mean is far larger than their spread.
#include "layernorm.h"

#include <array>
#include <cmath>
#include <iostream>
#include <memory>
#include <stdexcept>

using Row = std::array<float, 4>;

static void must(opgen_status status) {
    if (status != OPGEN_OK)
        throw std::runtime_error(opgen_error());
}

static Row normalise(Row row) {
    void *memory = nullptr;
    must(opgen_malloc(&memory, sizeof row));
    const std::unique_ptr<void, decltype(&opgen_free)> owner(memory, opgen_free);
    must(opgen_copy_to_device(memory, row.data(), sizeof row));
    const int64_t shape[] = {1, 4};
    const opgen_tensor tensor = opgen_contiguous(memory, OPGEN_F32, 2, shape);

    layernorm_layernorm_args args = LAYERNORM_LAYERNORM_DEFAULTS;
    args.x = &tensor;
    args.y = &tensor;
    must(layernorm_layernorm(&args, nullptr));

    must(opgen_copy_to_host(row.data(), memory, sizeof row));
    return row;
}

int main() try {
    const Row actual = normalise({40000, 40001, 40002, 40003});
    const Row expected = {-1.3416F, -0.4472F, 0.4472F, 1.3416F};
    bool right = true;
    for (size_t i = 0; i < actual.size(); i++) {
        std::cout << actual[i] << '\n';
        right = right && std::abs(actual[i] - expected[i]) < 1e-4F;
    }
    return right ? 0 : 1;
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
