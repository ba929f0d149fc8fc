# What programs without Python use: the shared library, tileworkc, and the package that finds them.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The modules of tl.extra are written in the language, and the library reads them as it reads any kernel file.
file(GLOB extra_modules CONFIGURE_DEPENDS python/tilework/language/extra/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${extra_modules})
foreach(path ${extra_modules})
  cmake_path(GET path STEM name)
  file(READ ${path} text)
  string(APPEND embedded "{\"${name}\", R\"python(${text})python\"},\n")
endforeach()
file(CONFIGURE OUTPUT generated/extra_modules.inc CONTENT "@embedded@" @ONLY)

string(REPLACE "." "_" packed_entry "tw_launch_packed_${PROJECT_VERSION}")
set(launcher_path ${CMAKE_INSTALL_LIBDIR}/tilework/launcher.o)
file(RELATIVE_PATH launcher_from_program /${CMAKE_INSTALL_BINDIR} /${launcher_path})

list(FILTER standalone_sources EXCLUDE REGEX "/src/api/exports")
add_library(tilework_standalone STATIC ${standalone_sources})
target_include_directories(tilework_standalone PUBLIC include PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_compile_definitions(tilework_standalone PUBLIC TILEWORK_VERSION="${PROJECT_VERSION}"
                           TILEWORK_PACKED_ENTRY=${packed_entry} TILEWORK_PACKED_ENTRY_NAME="${packed_entry}")
target_link_libraries(tilework_standalone PUBLIC tilework_core)
precompile_standard_headers(tilework_standalone)
set(hot_sources ${standalone_sources})
list(FILTER hot_sources INCLUDE REGEX "/src/api/(arguments|arrays|call|instances|values)|/src/aot/launcher")
optimise_fully(${hot_sources})

# Only the C interface is exported, and the C++ library is private, so any compiler's programs can use it. Its threads
# outlive a dlclose, so it is never unloaded.
add_library(tilework SHARED src/api/exports.cpp)
add_library(Tilework::tilework ALIAS tilework)
target_link_libraries(tilework PRIVATE tilework_standalone)
target_include_directories(tilework INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(tilework INTERFACE cxx_std_20)
file(CONFIGURE OUTPUT generated/exports.map CONTENT "{ global: tw_*; local: *; };\n")
target_link_options(tilework PRIVATE -static-libstdc++ -static-libgcc LINKER:--build-id=sha1 LINKER:-z,nodelete
                    LINKER:--version-script=${PROJECT_BINARY_DIR}/generated/exports.map)
set_target_properties(tilework PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})

# The launcher, with all that it needs of the rest, as one object whose only symbol is its weak entry.
add_custom_command(
  OUTPUT ${PROJECT_BINARY_DIR}/${launcher_path}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_INSTALL_LIBDIR}/tilework
  COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib -Wl,--force-group-allocation,--undefined=${packed_entry}
          $<TARGET_FILE:tilework_standalone> $<TARGET_FILE:tilework_core> -o ${launcher_path}
  COMMAND ${CMAKE_OBJCOPY} --keep-global-symbol=${packed_entry} --weaken-symbol=${packed_entry} --strip-unneeded
          ${launcher_path}
  DEPENDS tilework_standalone tilework_core
  VERBATIM)
add_custom_target(tilework_launcher DEPENDS ${PROJECT_BINARY_DIR}/${launcher_path})

file(GLOB tool_sources CONFIGURE_DEPENDS tools/tileworkc/*.cpp)
add_executable(tileworkc ${tool_sources})
add_executable(Tilework::tileworkc ALIAS tileworkc)
add_dependencies(tileworkc tilework_launcher)
target_compile_definitions(tileworkc PRIVATE TILEWORK_LAUNCHER_FROM_PROGRAM="${launcher_from_program}")
target_link_libraries(tileworkc PRIVATE tilework_standalone)
target_link_options(tileworkc PRIVATE -static-libstdc++ -static-libgcc LINKER:--build-id=sha1)
set_target_properties(tileworkc PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
include(cmake/TileworkKernels.cmake)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Tilework)
write_basic_package_version_file(TileworkConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS tilework tileworkc EXPORT TileworkTargets)
install(EXPORT TileworkTargets NAMESPACE Tilework:: DESTINATION ${package_folder})
install(FILES cmake/TileworkConfig.cmake cmake/TileworkKernels.cmake ${PROJECT_BINARY_DIR}/TileworkConfigVersion.cmake
        DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/${launcher_path} DESTINATION ${CMAKE_INSTALL_LIBDIR}/tilework)
install(DIRECTORY include/tilework TYPE INCLUDE)
