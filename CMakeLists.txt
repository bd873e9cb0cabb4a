# The CMake build, for installing pinmem and for FetchContent. The tests and benchmarks are Bazel's.
cmake_minimum_required(VERSION 4.4)

file(STRINGS include/pinmem/status.h version REGEX "define PINMEM_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(pinmem VERSION ${version} DESCRIPTION "Page-locked host memory for CUDA and HIP programs" LANGUAGES C)
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_LESS 16)
    message(FATAL_ERROR "pinmem needs GCC 16 or later, not ${CMAKE_C_COMPILER_VERSION}; set CMAKE_C_COMPILER")
endif()

set(PINMEM_BACKEND auto CACHE STRING "auto, host, cuda or hip")
option(PINMEM_MPI "Build libpinmem_mpi, for groups on several machines" OFF)
option(PINMEM_FORTRAN "Build the Fortran modules" "${CMAKE_Fortran_COMPILER_LOADED}")
option(PINMEM_INSTALL "Have cmake --install install pinmem" ${PROJECT_IS_TOP_LEVEL})

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND PROJECT_IS_TOP_LEVEL)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo or Debug" FORCE)
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    add_compile_options(-O2) # the build type is the parent project's to choose
endif()
if(NOT PROJECT_IS_TOP_LEVEL AND NOT PINMEM_INSTALL)
    set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL ON)
endif()

include(GNUInstallDirs)
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
list(APPEND CMAKE_INSTALL_RPATH "$ORIGIN" "$ORIGIN/${bin_to_lib}")

include(cmake/backend.cmake)
include(cmake/library.cmake)

# <pinmem/direct.h> needs no more than this.
add_library(pinmem_direct INTERFACE)
target_include_directories(pinmem_direct INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                                                   "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_include_directories(pinmem_direct SYSTEM INTERFACE ${backend_include_dirs})
target_compile_definitions(pinmem_direct INTERFACE ${backend_definitions})
target_link_libraries(pinmem_direct INTERFACE ${backend_libraries})
pinmem_publish(pinmem_direct direct)

pinmem_objects(pinmem src/os/*.c src/registry/*.c src/pool/*.c src/grp/*.c src/compat/fortran.c src/compat/mstx*.c)
pinmem_shared(pinmem pinmem src/pinmem.map pinmem_direct -pthread)
pinmem_static(pinmem static pinmem_direct -pthread ${CMAKE_DL_LIBS})

pinmem_objects(pinmem_magma src/compat/preload_magma.c)
pinmem_shared(pinmem_magma magma src/compat/preload_magma.map pinmem)
pinmem_objects(pinmem_mstx src/compat/inject_mstx.c)
pinmem_shared(pinmem_mstx mstx src/compat/inject_mstx.map)
target_link_libraries(pinmem_mstx PRIVATE pinmem_static) # it is loaded into programs that know nothing of pinmem

file(GLOB info_sources CONFIGURE_DEPENDS tools/info/*.c)
add_executable(pinmem-info ${info_sources})
target_include_directories(pinmem-info PRIVATE .)
target_compile_definitions(pinmem-info PRIVATE _GNU_SOURCE)
target_link_libraries(pinmem-info PRIVATE pinmem_static)

if(PINMEM_FORTRAN)
    include(cmake/fortran.cmake)
endif()

if(PINMEM_MPI)
    find_package(MPI REQUIRED COMPONENTS C)
    pinmem_objects(pinmem_mpi src/grp/mpi/*.c)
    # The library works with the MPI that it was built on, so its users get that one's files, in any language.
    pinmem_shared(pinmem_mpi mpi src/pinmem.map pinmem ${MPI_C_LIBRARIES})
    pinmem_static(pinmem_mpi mpi_static pinmem_static ${MPI_C_LIBRARIES})
    foreach(target pinmem_mpi_objects pinmem_mpi pinmem_mpi_static)
        target_include_directories(${target} SYSTEM PUBLIC ${MPI_C_INCLUDE_DIRS})
        target_compile_definitions(${target} PUBLIC OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
    endforeach()
endif()

if(PINMEM_INSTALL)
    include(cmake/install.cmake)
endif()
