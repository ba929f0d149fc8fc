# TILEWORK_SANITIZE builds the C++ tests under sanitisers. With "address", the same objects also make the fuzzers of
# tests/fuzz, which need clang.
set(TILEWORK_SANITIZE "" CACHE STRING "address (with undefined behaviour) or thread")
file(GLOB fuzzer_sources CONFIGURE_DEPENDS tests/fuzz/*.cpp)
if(TILEWORK_BUILD_TESTS AND NOT TILEWORK_SANITIZE)
  # Never built. It tells clang-tidy how these files compile.
  add_library(fuzzer_commands OBJECT EXCLUDE_FROM_ALL ${fuzzer_sources})
  target_include_directories(fuzzer_commands PRIVATE tests/cpp)
  target_link_libraries(fuzzer_commands PRIVATE tilework_core)
endif()
if(NOT TILEWORK_SANITIZE)
  return()
endif()

set(sanitizer_flags -fsanitize=${TILEWORK_SANITIZE} -fno-sanitize-recover=all)
if(TILEWORK_SANITIZE STREQUAL "address")
  list(APPEND sanitizer_flags -fsanitize=undefined,float-cast-overflow -fsanitize-address-outline-instrumentation
       -fsanitize-ignorelist=${CMAKE_CURRENT_LIST_DIR}/unchecked_headers.txt)
endif()
# Instrumented code takes three times as long to compile if it is also optimised.
target_compile_options(tilework_core PUBLIC ${sanitizer_flags} -O0 -g1 -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
target_link_options(tilework_core PUBLIC ${sanitizer_flags})
# This build starts from nothing in CI, where it gains most from precompiling the project's own commonest headers too.
foreach(target IN ITEMS tilework_core tilework_standalone tilework_tests)
  target_precompile_headers(${target} PRIVATE <cmath> <mutex> src/ir/builder.h src/ir/scalar.h src/support/error.h)
endforeach()
# The tests spend most of their time in the interpreter, which therefore keeps its optimisation.
set(cold_sources ${core_sources} ${standalone_sources})
list(FILTER cold_sources EXCLUDE REGEX "/src/(interp|ir|support)/")
set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS "" SKIP_PRECOMPILE_HEADERS OFF)
# The shared library has a private C++ library, whose allocations and exceptions a sanitiser cannot follow.
target_sources(tilework_api_tests PRIVATE src/api/exports.cpp)
set_property(TARGET tilework_api_tests PROPERTY LINK_LIBRARIES tilework_standalone GTest::gtest)
target_precompile_headers(tilework_api_tests PRIVATE <gtest/gtest.h>)
if(NOT TILEWORK_SANITIZE STREQUAL "address")
  return()
endif()

# Counting edges slows code down, so only the readers of untrusted bytes do it.
set(reader_sources ${core_sources} ${standalone_sources})
list(FILTER reader_sources INCLUDE REGEX
     "/src/(frontend/|lang/|ptx/|script/syntax|ir/(parser|spelling|verifier)|llvm/loader|sim/decoder|runtime/(disk_cache|.*record))")
set_property(SOURCE ${reader_sources} APPEND PROPERTY COMPILE_OPTIONS
             -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)

add_custom_target(fuzzers)
foreach(source IN LISTS fuzzer_sources)
  cmake_path(GET source STEM name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${source})
  target_include_directories(fuzz_${name} PRIVATE tests/cpp)
  target_link_libraries(fuzz_${name} PRIVATE tilework_standalone -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
