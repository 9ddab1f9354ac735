# Programs in the style of real applications, for testing the rules on code they were not tuned on.
# A flawed program marks the lines at fault with a trailing comment that names the rule, and runs its
# fix when given --fixed. A program with no such comment is healthy.
#
# Stands alone: cmake -S tests/applications -B build-apps && cmake --build build-apps
cmake_minimum_required(VERSION 3.25.1)

# Machine code for every card, so that no program pays for compiling PTX as it starts.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES all-major)
endif()
project(gpuwhy-applications LANGUAGES CXX CUDA)

set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
add_compile_options(-O2 -g -lineinfo)

file(GLOB sources CONFIGURE_DEPENDS *.cu)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
endforeach()
