# How each of pinmem's libraries is compiled and linked.

# Makes a target pinmem::`name`, both here and in the installed package.
function(pinmem_publish target name)
    add_library(pinmem::${name} ALIAS ${target})
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
    set_property(DIRECTORY APPEND PROPERTY PINMEM_PUBLISHED ${target})
endfunction()

# Compiles the files that match the patterns into `library`_objects, as one translation unit. Whichever call a program
# takes from the archive, it then gets the destructors that write the report too.
function(pinmem_objects library)
    file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
    add_library(${library}_objects OBJECT ${sources})
    set_target_properties(${library}_objects PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    target_include_directories(${library}_objects PRIVATE "${PROJECT_SOURCE_DIR}")
    target_compile_definitions(${library}_objects PRIVATE _GNU_SOURCE)
    target_compile_options(${library}_objects PRIVATE -fno-semantic-interposition -fno-plt)
    target_link_libraries(${library}_objects PRIVATE pinmem_direct)
endfunction()

# lib`library`.so as pinmem::`name`. The other arguments are what it and its users link.
function(pinmem_shared library name version_script)
    set(version_script "${PROJECT_SOURCE_DIR}/${version_script}")
    add_library(${library} SHARED $<TARGET_OBJECTS:${library}_objects>)
    set_target_properties(${library} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                                                LINK_DEPENDS "${version_script}")
    # nodelete, because blocks and threads' caches outlive a dlclose.
    target_link_options(${library} PRIVATE "LINKER:--version-script=${version_script}" LINKER:-Bsymbolic-functions
                                           LINKER:-z,nodelete)
    target_link_libraries(${library} PUBLIC ${ARGN} PRIVATE ${CMAKE_DL_LIBS})
    pinmem_publish(${library} ${name})
endfunction()

# lib`library`.a as pinmem::`name`. The other arguments are what its users link.
function(pinmem_static library name)
    add_library(${library}_static STATIC $<TARGET_OBJECTS:${library}_objects>)
    set_target_properties(${library}_static PROPERTIES OUTPUT_NAME ${library})
    target_link_libraries(${library}_static PUBLIC ${ARGN})
    pinmem_publish(${library}_static ${name})
endfunction()
