# Every .cu file in a case's folder is part of the catalogue. NAME.debug.cu is built with -G.
file(GLOB sources CONFIGURE_DEPENDS */*.cu)
if(GPUWHY_UNITY)
  include(${PROJECT_SOURCE_DIR}/cmake/Unity.cmake)
  gpuwhy_join_variants(sources)
endif()
foreach(source IN LISTS sources)
  if(source MATCHES "\\.debug\\.cu$")
    set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -G)
  else()
    set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -lineinfo)
  endif()
endforeach()

# Each case's CPU baselines are in its cpu.cpp. The flags change no result. Two let loops with
# comparisons and square roots use vectors. The third keeps a loop over lanes inside one over steps:
# from version 13, g++ would swap them, and make those baselines up to 80 times slower.
file(GLOB baselines CONFIGURE_DEPENDS */cpu.cpp)
add_library(gpuwhy_baselines OBJECT ${baselines})
target_compile_options(gpuwhy_baselines PRIVATE -O3 -fno-trapping-math -fno-math-errno
                       $<$<CXX_COMPILER_ID:GNU>:-fno-loop-interchange>)
target_link_libraries(gpuwhy_baselines PRIVATE gpuwhy::main OpenMP::OpenMP_CXX CUDA::toolkit)
set_target_properties(gpuwhy_baselines PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_executable(gpuwhy-bench ${sources})
target_link_libraries(gpuwhy-bench PRIVATE gpuwhy_baselines gpuwhy::main)
install(TARGETS gpuwhy-bench DESTINATION gpuwhy/native)
# Findings quote these.
install(DIRECTORY ./ DESTINATION gpuwhy/native/kernels FILES_MATCHING REGEX "\\.cuh?$")
