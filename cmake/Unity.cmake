# A unity build of the catalogue. nvcc spends 3 s on the headers of each variant, and a fraction of
# that on the variant itself.
#
# The variants of one case use the same names, so they cannot share a file. But each case has its own
# namespace: the first variants of all cases are joined, then the second ones, and so on.
#
# This is off by default, as each cubin then holds the kernels of many cases, and recording one case
# would disassemble them all.

# Replaces the files in the list named `variable` by the joined ones. Those built with -G stay apart.
function(gpuwhy_join_variants variable)
  set(result "")
  set(previous_case "")
  set(positions "")
  foreach(source IN LISTS ${variable})
    if(source MATCHES "\\.debug\\.cu$")
      list(APPEND result ${source})
      continue()
    endif()
    cmake_path(GET source PARENT_PATH case)
    if(NOT case STREQUAL previous_case)
      set(previous_case ${case})
      set(position 0)
    endif()
    math(EXPR position "${position} + 1")
    list(APPEND positions ${position})
    string(APPEND includes_${position} "#include \"${source}\"\n")
  endforeach()
  list(REMOVE_DUPLICATES positions)
  foreach(position IN LISTS positions)
    set(joined ${CMAKE_CURRENT_BINARY_DIR}/variants_${position}.cu)
    file(CONFIGURE OUTPUT ${joined} CONTENT "${includes_${position}}" @ONLY)
    list(APPEND result ${joined})
  endforeach()
  set(${variable} ${result} PARENT_SCOPE)
endfunction()
