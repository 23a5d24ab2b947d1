cmake_minimum_required(VERSION 3.20)
project(norms CXX)

find_package(opgen 0.1 REQUIRED)
opgen_add_library(kernels ${opgen_OPS_DIR}/layernorm.op OPTIONS --op layernorm --type T=f32)

add_executable(norms main.cpp)
target_link_libraries(norms PRIVATE kernels)

enable_testing()
add_test(NAME norms COMMAND norms)
