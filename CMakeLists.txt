cmake_minimum_required(VERSION 3.22)
project(Tilework VERSION 0.1.0 LANGUAGES CXX)

option(TILEWORK_BUILD_TESTS "Build the C++ tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O1")

find_package(Threads REQUIRED)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
# Only fmt's headers are used: the system's, or those of the cmeel-fmt build requirement.
find_path(FMT_INCLUDE_DIR fmt/core.h HINTS "${Python_SITELIB}/cmeel.prefix/include" REQUIRED)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(tilework_core STATIC ${core_sources})
target_include_directories(tilework_core PUBLIC src)
target_include_directories(tilework_core SYSTEM PUBLIC ${FMT_INCLUDE_DIR})
# Contraction would change the interpreter's and the simulator's rounding.
target_compile_options(tilework_core PUBLIC -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
target_link_libraries(tilework_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

if(TILEWORK_BUILD_TESTS)
  find_package(GTest REQUIRED)
  file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/cpp/*.cpp)
  add_executable(tilework_tests ${test_sources})
  target_include_directories(tilework_tests PRIVATE tests/cpp)
  target_compile_options(tilework_tests PRIVATE -O0)
  target_link_libraries(tilework_tests PRIVATE tilework_core GTest::gtest_main)
endif()
