# Compiles through ccache where it is installed, unless another launcher was chosen.
# CCACHE_DISABLE=1 in the environment turns it off.

find_program(ccache_program ccache NO_CACHE)
foreach(language CXX CUDA)
  if(ccache_program AND NOT CMAKE_${language}_COMPILER_LAUNCHER
     AND NOT DEFINED ENV{CMAKE_${language}_COMPILER_LAUNCHER})
    # In depend mode, a file that is not in the cache is not preprocessed an extra time.
    # No base directory is set: rewritten paths would end up in the kernels' line information.
    set(CMAKE_${language}_COMPILER_LAUNCHER env CCACHE_DEPEND=1 ${ccache_program})
  endif()
endforeach()
