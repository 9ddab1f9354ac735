# Enables CUDA, and defines gpuwhy::cupti.

if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin
               REQUIRED)
endif()

string(COMPARE EQUAL "${SKBUILD_STATE}" wheel is_wheel)
option(GPUWHY_ALL_CARDS "Build for every card, and not just for this machine's" ${is_wheel})
if(CMAKE_CUDA_ARCHITECTURES OR DEFINED ENV{CUDAARCHS})
  # As the user chose.
elseif(GPUWHY_ALL_CARDS)
  # Turing to Blackwell. Code runs on later cards of its own generation, and PTX on those to come.
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90-real 100-real 120)
else()
  # The card in this machine, or else that of the recorded profiles.
  execute_process(COMMAND nvidia-smi -L RESULT_VARIABLE no_card OUTPUT_QUIET ERROR_QUIET)
  if(no_card)
    set(CMAKE_CUDA_ARCHITECTURES 90-real)
  else()
    set(CMAKE_CUDA_ARCHITECTURES native)
  endif()
endif()
enable_language(CUDA)
# wgmma exists only for the target sm_90a, whose code runs on the same cards as sm_90's.
if(CMAKE_CUDA_ARCHITECTURES STREQUAL native)
  set(CMAKE_CUDA_ARCHITECTURES ${CMAKE_CUDA_ARCHITECTURES_NATIVE})
endif()
list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^90$" "90-real;90-virtual")
list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^90-real" "90a-real")
set(CMAKE_CUDA_STANDARD 20)
if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION) # Debian 12's CMake, 3.25.1, does not know the flag.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
find_package(CUDAToolkit 13 REQUIRED)

# CUPTI 13.2 is the first to count instructions in every kernel. Its wheel is preferred; the
# toolkit's copy works too, and the profile then says what it lacks.
set(GPUWHY_CUPTI_ROOT "" CACHE PATH "A folder with CUPTI's include/ and lib/")
set(cupti_roots ${GPUWHY_CUPTI_ROOT})
if(SKBUILD)
  list(TRANSFORM CMAKE_PREFIX_PATH APPEND /nvidia/cu13 OUTPUT_VARIABLE wheel_roots)
  list(APPEND cupti_roots ${wheel_roots})
endif()
cmake_path(GET CUDAToolkit_BIN_DIR PARENT_PATH toolkit_root)
list(APPEND cupti_roots ${toolkit_root} ${toolkit_root}/extras/CUPTI)
find_path(cupti_include cupti_range_profiler.h PATHS ${cupti_roots} PATH_SUFFIXES include
          NO_DEFAULT_PATH NO_CACHE REQUIRED)
find_library(cupti_library libcupti.so.13 PATHS ${cupti_roots} PATH_SUFFIXES lib lib64
             NO_DEFAULT_PATH NO_CACHE REQUIRED)
message(STATUS "CUPTI: ${cupti_library}")

add_library(gpuwhy::cupti SHARED IMPORTED GLOBAL)
set_target_properties(gpuwhy::cupti PROPERTIES IMPORTED_LOCATION ${cupti_library})
# As -I, so that it comes before the toolkit's own CUPTI headers, which are a system include.
target_compile_options(gpuwhy::cupti INTERFACE "-I${cupti_include}")
target_include_directories(gpuwhy::cupti INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
# An RPATH, unlike a RUNPATH, outranks LD_LIBRARY_PATH and also finds CUPTI's own libraries.
target_link_options(gpuwhy::cupti INTERFACE LINKER:--disable-new-dtags)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../../nvidia/cu13/lib" "$ORIGIN/lib")
if(NOT is_wheel) # Which must not look in the folders that it was built from.
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
endif()
