# The extension module of the Python package.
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
