# Finds the C++ libraries that the harness is built with.

foreach(package benchmark CLI11 fmt nlohmann_json)
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    message(FATAL_ERROR "${package} was not found. On Debian or Ubuntu: sudo apt-get install "
                        "libbenchmark-dev libcli11-dev libfmt-dev nlohmann-json3-dev")
  endif()
endforeach()
find_package(Threads REQUIRED)

# Debian has fmt only as a shared library, which a wheel cannot rely on. Used as headers alone, it
# adds 5 s to the compilation of every file, so it is compiled once here. Which functions that takes
# depends on its version: any but the one that has been tried is used as headers alone.
add_library(gpuwhy_fmt STATIC ${CMAKE_CURRENT_LIST_DIR}/fmt_once.cpp)
if(fmt_VERSION MATCHES "^9\\.")
  target_link_libraries(gpuwhy_fmt PRIVATE fmt::fmt-header-only)
  target_include_directories(gpuwhy_fmt SYSTEM INTERFACE
                             $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
else()
  target_link_libraries(gpuwhy_fmt PUBLIC fmt::fmt-header-only)
endif()

# Many machines without a compiler lack OpenMP's library, so it is linked in where that can be done.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libgomp.a
                OUTPUT_VARIABLE static_gomp OUTPUT_STRIP_TRAILING_WHITESPACE)
if(IS_ABSOLUTE "${static_gomp}")
  set(OpenMP_gomp_LIBRARY ${static_gomp} CACHE FILEPATH "")
endif()
find_package(OpenMP REQUIRED COMPONENTS CXX)
