# The Fortran modules, as pinmem::fortran. The library is static, since it suits only the compiler that built it.
enable_language(Fortran)
set(PINMEM_FORTRAN_MAX_RANK 15 CACHE STRING "The greatest rank of a pinned array; lower it if the compiler allows less")

set(fortran_source "${PROJECT_BINARY_DIR}/pinmem.f90")
set(fortran_modules "${PROJECT_BINARY_DIR}/fortran")
set(fortran_install_dir "${CMAKE_INSTALL_INCLUDEDIR}/pinmem/fortran")
file(GLOB fortran_inputs bindings/fortran/* include/pinmem/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${fortran_inputs})
execute_process(COMMAND bash "${PROJECT_SOURCE_DIR}/bindings/fortran/generate" ${PINMEM_FORTRAN_MAX_RANK}
                OUTPUT_VARIABLE fortran_text COMMAND_ERROR_IS_FATAL ANY)
file(CONFIGURE OUTPUT "${fortran_source}" CONTENT "${fortran_text}" @ONLY)

add_library(pinmem_fortran STATIC "${fortran_source}" bindings/fortran/pinmem_mpi.f90)
set_target_properties(pinmem_fortran PROPERTIES Fortran_MODULE_DIRECTORY "${fortran_modules}")
target_include_directories(pinmem_fortran INTERFACE "$<BUILD_INTERFACE:${fortran_modules}>"
                                                    "$<INSTALL_INTERFACE:${fortran_install_dir}>")
target_link_libraries(pinmem_fortran PUBLIC pinmem)
pinmem_publish(pinmem_fortran fortran)
target_compile_options(pinmem_fortran PRIVATE $<$<Fortran_COMPILER_ID:GNU>:-fno-plt>)
