cmake_minimum_required(VERSION 3.22)
project(Tilework VERSION 0.1.0 LANGUAGES CXX)

option(TILEWORK_BUILD_TESTS "Build the C++ tests" OFF)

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
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
# Only fmt's headers are used: the system's, or those of the cmeel-fmt build requirement.
execute_process(COMMAND "${Python_EXECUTABLE}" -c "import sys; print(*sys.path, sep=';', end='')"
                OUTPUT_VARIABLE python_path)
find_path(FMT_INCLUDE_DIR fmt/core.h HINTS ${python_path} PATH_SUFFIXES cmeel.prefix/include REQUIRED)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(tilework_core STATIC ${core_sources})
target_include_directories(tilework_core PUBLIC src)
target_include_directories(tilework_core SYSTEM PUBLIC ${FMT_INCLUDE_DIR})
# Contraction would change the interpreter's and the simulator's rounding.
target_compile_options(tilework_core PUBLIC -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
target_link_libraries(tilework_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
precompile_standard_headers(tilework_core)

set(hot_sources ${core_sources})
list(FILTER hot_sources INCLUDE REGEX "/src/(sim|interp|check)/|/src/ir/scalar|/src/support/minifloat|/src/runtime/(facts|kernel|launch)")
optimise_fully(${hot_sources})

execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)
file(GLOB binding_sources CONFIGURE_DEPENDS python/src/*.cpp)
nanobind_add_module(_core NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP ${binding_sources})
target_link_libraries(_core PRIVATE tilework_core)
# Without NDEBUG, nanobind checks the GIL at every change of a reference count.
target_compile_options(nanobind-static PUBLIC $<$<CONFIG:Release>:-DNDEBUG> -fno-plt)
precompile_standard_headers(_core <nanobind/nanobind.h>)
# A private C++ library lets the module load on other machines. The build id keys the disk cache.
target_link_options(_core PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL LINKER:--build-id=sha1)
set(hot_bindings ${binding_sources})
list(FILTER hot_bindings INCLUDE REGEX "/python/src/(arguments|arrays|launch)")
optimise_fully(${hot_bindings})
if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION tilework)
else()
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_SOURCE_DIR}/python/tilework")
endif()

if(TILEWORK_BUILD_TESTS)
  find_package(GTest REQUIRED)
  file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/cpp/*.cpp)
  add_executable(tilework_tests ${test_sources})
  target_include_directories(tilework_tests PRIVATE tests/cpp)
  target_compile_options(tilework_tests PRIVATE -O0)
  target_link_libraries(tilework_tests PRIVATE tilework_core GTest::gtest_main)
  precompile_standard_headers(tilework_tests <gtest/gtest.h>)
endif()

include(cmake/sanitizers.cmake)
