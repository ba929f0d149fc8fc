cmake_minimum_required(VERSION 3.22)
project(Tilework VERSION 0.1.0 LANGUAGES CXX)

option(TILEWORK_BUILD_TESTS "Build the C++ tests" OFF)
if(SKBUILD OR Python_EXECUTABLE)
  set(has_python ON)
endif()
option(TILEWORK_BUILD_PYTHON "Build the Python package's extension" ${has_python})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O1")

# Parsing the standard library is a third of a clean build, but a precompiled header defeats compiler caches.
function(precompile_standard_headers target)
  if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
    target_precompile_headers(${target} PRIVATE <algorithm> <array> <deque> <functional> <map> <memory> <optional> <set>
                              <span> <string> <unordered_map> <variant> <vector> <fmt/core.h> ${ARGN})
  endif()
endfunction()

# For code that runs kernels or launches them. GCC crashes on a header precompiled at another level.
function(optimise_fully)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2> SKIP_PRECOMPILE_HEADERS ON)
endfunction()

find_package(Threads REQUIRED)
if(TILEWORK_BUILD_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(COMMAND "${Python_EXECUTABLE}" -c "import sys; print(*sys.path, sep=';', end='')"
                  OUTPUT_VARIABLE python_path)
endif()
# Only fmt's headers are used: the system's, or those of the cmeel-fmt build requirement.
find_path(FMT_INCLUDE_DIR fmt/core.h HINTS ${python_path} PATH_SUFFIXES cmeel.prefix/include)
if(NOT FMT_INCLUDE_DIR)
  message(FATAL_ERROR "Tilework needs the headers of fmt 9 or later, which Debian and Ubuntu have in libfmt-dev.")
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
# What only programs without Python need.
set(standalone_pattern "/src/(script|trace|api|aot)/[^/]*$")
set(standalone_sources ${core_sources})
list(FILTER standalone_sources INCLUDE REGEX ${standalone_pattern})
list(FILTER core_sources EXCLUDE REGEX ${standalone_pattern})
add_library(tilework_core STATIC ${core_sources})
target_include_directories(tilework_core PUBLIC src)
target_include_directories(tilework_core SYSTEM PUBLIC ${FMT_INCLUDE_DIR})
# Contraction would change the interpreter's and the simulator's rounding.
target_compile_options(tilework_core PUBLIC -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
# A unique symbol cannot be made local, as those of the launcher in ahead-of-time objects must be.
target_compile_options(tilework_core PUBLIC $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
target_link_libraries(tilework_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
precompile_standard_headers(tilework_core)

set(hot_sources ${core_sources})
list(FILTER hot_sources INCLUDE REGEX "/src/(sim|interp|check|measure)/|/src/ir/scalar|/src/support/minifloat|/src/runtime/(facts|kernel|launch)")
optimise_fully(${hot_sources})

if(TILEWORK_BUILD_PYTHON)
  include(cmake/python.cmake)
endif()
if(NOT SKBUILD)
  include(cmake/library.cmake)
endif()

if(TILEWORK_BUILD_TESTS)
  find_package(GTest REQUIRED)
  file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/cpp/*.cpp)
  add_executable(tilework_tests ${test_sources})
  target_include_directories(tilework_tests PRIVATE tests/cpp)
  target_compile_options(tilework_tests PRIVATE -O0)
  target_link_libraries(tilework_tests PRIVATE tilework_core GTest::gtest_main)
  precompile_standard_headers(tilework_tests <gtest/gtest.h>)

  file(GLOB api_test_sources CONFIGURE_DEPENDS tests/api/*.cpp)
  add_executable(tilework_api_tests ${api_test_sources})
  # Users build the headers with warnings of their own.
  target_compile_options(tilework_api_tests PRIVATE -O0 -Wall -Wextra -Wpedantic -Wno-missing-field-initializers)
  target_compile_definitions(tilework_api_tests PRIVATE EXAMPLES="${PROJECT_SOURCE_DIR}/examples/cpp")
  target_link_libraries(tilework_api_tests PRIVATE tilework GTest::gtest)

  foreach(name launch twins)
    add_executable(bench_${name} EXCLUDE_FROM_ALL benchmarks/cpp/${name}.cpp)
    target_compile_options(bench_${name} PRIVATE -O2)
    target_link_libraries(bench_${name} PRIVATE tilework ${CMAKE_DL_LIBS})
  endforeach()

  # Never built here. It tells clang-tidy how the examples compile.
  add_library(example_commands OBJECT EXCLUDE_FROM_ALL examples/cpp/cpp_kernel.cpp examples/cpp/triton_source.cpp)
  target_compile_definitions(example_commands PRIVATE KERNEL_FILE="kernels.py")
  target_link_libraries(example_commands PRIVATE tilework)
endif()

include(cmake/sanitizers.cmake)
