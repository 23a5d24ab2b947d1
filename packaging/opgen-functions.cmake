# What find_package(opgen) and add_subdirectory(opgen) share. Both define opgen::compiler first.

# Defines opgen::opgen as a static library that this project's own compiler builds from the output of
# `opgen vendor`. That suits any target, and needs no libopgen at run time.
function(_opgen_add_runtime)
    set(folder "${CMAKE_CURRENT_BINARY_DIR}/opgen-runtime")
    add_custom_command(
        OUTPUT "${folder}/opgen/opgen.c" "${folder}/opgen/opgen.h"
        COMMAND opgen::compiler vendor "${folder}/opgen"
        DEPENDS opgen::compiler
        VERBATIM)
    add_library(opgen_runtime STATIC "${folder}/opgen/opgen.c")
    set_target_properties(opgen_runtime PROPERTIES C_STANDARD 11 POSITION_INDEPENDENT_CODE ON)
    target_include_directories(opgen_runtime INTERFACE "${folder}")
    target_link_libraries(opgen_runtime INTERFACE ${CMAKE_DL_LIBS} pthread)
    add_library(opgen::opgen ALIAS opgen_runtime)
endfunction()

# The last `depth` parts of a path, joined by underscores and without the file's extension.
function(_opgen_path_name path depth result)
    cmake_path(REMOVE_EXTENSION path LAST_ONLY)
    string(REGEX MATCHALL "[^/]+" parts "${path}")
    list(REVERSE parts)
    list(SUBLIST parts 0 ${depth} parts)
    list(REVERSE parts)
    list(JOIN parts _ name)
    set(${result} "${name}" PARENT_SCOPE)
endfunction()

# Names `source` with as few of its folders as tell it from the others: a/norm.op becomes a_norm.
function(_opgen_distinct_name source sources result)
    list(REMOVE_ITEM sources "${source}")
    string(REGEX MATCHALL "[^/]+" parts "${source}")
    list(LENGTH parts deepest)
    foreach(depth RANGE 1 ${deepest})
        _opgen_path_name("${source}" ${depth} name)
        set(taken FALSE)
        foreach(other IN LISTS sources)
            _opgen_path_name("${other}" ${depth} other_name)
            if(name STREQUAL other_name)
                set(taken TRUE)
            endif()
        endforeach()
        if(NOT taken)
            break()
        endif()
    endforeach()
    set(${result} "${name}" PARENT_SCOPE)
endfunction()

# Adds NAME.c and NAME.h, compiled from `sources`, to the target.
function(_opgen_generate target folder name sources options)
    set(out "${folder}/${name}")
    add_custom_command(
        OUTPUT "${out}.c" "${out}.h"
        COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
        COMMAND opgen::compiler ${sources} -o "${out}.c" --depfile "${out}.d" ${options}
        DEPENDS ${sources} opgen::compiler
        DEPFILE "${out}.d"
        VERBATIM)
    target_sources(${target} PRIVATE "${out}.c" "${out}.h")
    if(NOT CMAKE_C_COMPILER_LOADED)
        set_source_files_properties("${out}.c" PROPERTIES LANGUAGE CXX)
    endif()
    # If a program linked two libraries that both have NAME.h, it would silently get one's kernels
    # for the other's. CMake refuses to link targets that disagree on this property.
    string(REGEX MATCH "--prefix[=;][^;]*" prefix "${options}")
    string(MAKE_C_IDENTIFIER "OPGEN_SOURCE_OF_${name}${prefix}" property)
    set_property(TARGET ${target} PROPERTY INTERFACE_${property} "${sources}")
    set_property(TARGET ${target} APPEND PROPERTY COMPATIBLE_INTERFACE_STRING ${property})
endfunction()

# opgen_add_library(TARGET FILE.op... [NAME name] [IMPORT_DIRS dir...] [OPTIONS flag...])
# A static library of the generated C. Each FILE gets a FILE.h, or with NAME all share one NAME.h.
function(opgen_add_library target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" NAME "IMPORT_DIRS;OPTIONS")
    if(NOT arg_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "opgen_add_library(${target}) needs at least one .op file")
    endif()
    if(NOT CMAKE_C_COMPILER_LOADED AND NOT CMAKE_CXX_COMPILER_LOADED)
        message(FATAL_ERROR "opgen_add_library(${target}) needs C or CXX among the project's languages")
    endif()
    foreach(dir IN LISTS arg_IMPORT_DIRS)
        get_filename_component(dir "${dir}" ABSOLUTE)
        list(APPEND arg_OPTIONS -I "${dir}")
    endforeach()
    set(sources)
    foreach(source IN LISTS arg_UNPARSED_ARGUMENTS)
        if(source MATCHES "^-")
            message(FATAL_ERROR "opgen_add_library(${target}): put OPTIONS before ${source}")
        endif()
        get_filename_component(source "${source}" ABSOLUTE)
        list(APPEND sources "${source}")
    endforeach()
    list(REMOVE_DUPLICATES sources)

    set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.opgen")
    add_library(${target} STATIC)
    if(DEFINED arg_NAME)
        _opgen_generate(${target} "${folder}" "${arg_NAME}" "${sources}" "${arg_OPTIONS}")
    else()
        foreach(source IN LISTS sources)
            _opgen_distinct_name("${source}" "${sources}" name)
            _opgen_generate(${target} "${folder}" "${name}" "${source}" "${arg_OPTIONS}")
        endforeach()
    endif()
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
    target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
    target_link_libraries(${target} PUBLIC opgen::opgen)
endfunction()
