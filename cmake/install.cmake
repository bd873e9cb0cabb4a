# What cmake --install gives. The tree may be moved afterwards.
get_property(published DIRECTORY PROPERTY PINMEM_PUBLISHED)
install(TARGETS ${published} EXPORT pinmem)
install(TARGETS pinmem-info)

# In the source tree include/pinmem/backends is a link to backends/.
install(DIRECTORY include/pinmem TYPE INCLUDE REGEX "/pinmem/backends$" EXCLUDE)
install(DIRECTORY backends DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/pinmem")

include(CMakePackageConfigHelpers)
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/pinmem")
configure_package_config_file(cmake/pinmem-config.cmake.in pinmem-config.cmake INSTALL_DESTINATION "${package_dir}")
write_basic_package_version_file(pinmem-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT pinmem NAMESPACE pinmem:: FILE pinmem-targets.cmake DESTINATION "${package_dir}")
install(FILES "${PROJECT_BINARY_DIR}/pinmem-config.cmake" "${PROJECT_BINARY_DIR}/pinmem-config-version.cmake"
        DESTINATION "${package_dir}")

# Installs `library`.pc. The other arguments are the lists REQUIRES, CFLAGS, LIBS and PRIVATE_LIBS.
function(pinmem_pkg_config library description)
    cmake_parse_arguments(pc "" "" "REQUIRES;CFLAGS;LIBS;PRIVATE_LIBS" ${ARGN})
    foreach(field REQUIRES CFLAGS LIBS PRIVATE_LIBS)
        list(JOIN pc_${field} " " pc_${field})
    endforeach()
    set(pc_dir "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig")
    file(RELATIVE_PATH pc_to_include "${pc_dir}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
    configure_file(cmake/library.pc.in ${library}.pc @ONLY)
    install(FILES "${PROJECT_BINARY_DIR}/${library}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()

list(TRANSFORM backend_definitions PREPEND -D OUTPUT_VARIABLE cflags)
set(vendor_include_dirs ${backend_include_dirs})
if(backend_needs_cuda)
    list(APPEND vendor_include_dirs ${CUDAToolkit_INCLUDE_DIRS})
endif()
list(REMOVE_ITEM vendor_include_dirs "" ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES})
list(TRANSFORM vendor_include_dirs PREPEND -I)
set(libs "")
if(backend_library_file MATCHES "^(.*)/lib([^/.]*)[^/]*$")
    set(libs "-L${CMAKE_MATCH_1}" "-l${CMAKE_MATCH_2}")
endif()
pinmem_pkg_config(pinmem "${PROJECT_DESCRIPTION}" CFLAGS ${cflags} ${vendor_include_dirs} LIBS ${libs}
                  PRIVATE_LIBS -pthread -ldl)

if(PINMEM_MPI)
    list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE cflags)
    pinmem_pkg_config(pinmem_mpi "pinmem's groups over MPI" REQUIRES pinmem CFLAGS ${cflags} LIBS ${MPI_C_LIBRARIES})
endif()

if(PINMEM_FORTRAN)
    install(DIRECTORY "${fortran_modules}/" DESTINATION "${fortran_install_dir}" FILES_MATCHING PATTERN *.mod)
    pinmem_pkg_config(pinmem_fortran "pinmem's Fortran modules" REQUIRES pinmem CFLAGS "-I\${includedir}/pinmem/fortran")
endif()
