# Gives Tilework::tilework, Tilework::tileworkc and tilework_add_kernels.
include("${CMAKE_CURRENT_LIST_DIR}/TileworkTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/TileworkKernels.cmake")
