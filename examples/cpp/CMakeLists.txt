# cmake -B build -DCMAKE_PREFIX_PATH=<where Tilework is installed> && cmake --build build
cmake_minimum_required(VERSION 3.22)
project(TileworkExamples LANGUAGES C CXX)

find_package(Tilework REQUIRED)
set(EXAMPLE_TARGETS cpu CACHE STRING "What to compile ahead of time for. sm_90a needs ptxas.")

add_executable(triton_source triton_source.cpp)
target_compile_definitions(triton_source PRIVATE KERNEL_FILE="${PROJECT_SOURCE_DIR}/kernels.py")
target_link_libraries(triton_source PRIVATE Tilework::tilework)

add_executable(cpp_kernel cpp_kernel.cpp)
target_link_libraries(cpp_kernel PRIVATE Tilework::tilework)

tilework_add_kernels(compiled SOURCE kernels.py TARGETS ${EXAMPLE_TARGETS}
                     KERNEL softmax SIGNATURE "*fp32, *fp32:noalias, i32, BLOCK=1024")
add_executable(ahead_of_time ahead_of_time.c)
target_link_libraries(ahead_of_time PRIVATE compiled)

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_ARCHITECTURES 90)
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)
  add_executable(with_cuda with_cuda.cu)
  target_compile_options(with_cuda PRIVATE -std=c++20)
  target_link_libraries(with_cuda PRIVATE Tilework::tilework CUDA::cublas)
endif()
