# Programs for the tests to profile.
# Stands alone: cmake -S tests/programs -B build-programs && cmake --build build-programs
cmake_minimum_required(VERSION 3.25)

# The oldest architecture that gpuwhy measures, and the first that has clusters.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 75 90)
endif()
project(gpuwhy-test-programs LANGUAGES CXX CUDA)
find_package(Threads REQUIRED)

set(CMAKE_CUDA_STANDARD 17)
add_compile_options(-g -O2 -lineinfo)

add_library(modes OBJECT behaviours.cu workload.cu)

add_executable(behaviours)
target_link_libraries(behaviours PRIVATE modes Threads::Threads)
set_target_properties(behaviours PROPERTIES CUDA_RUNTIME_LIBRARY Static)

add_executable(behaviours-shared)
target_link_libraries(behaviours-shared PRIVATE modes Threads::Threads)
set_target_properties(behaviours-shared PROPERTIES CUDA_RUNTIME_LIBRARY Shared)

add_executable(cub_sum cub_sum.cu)
add_executable(twenty_kernels twenty_kernels.cu)
