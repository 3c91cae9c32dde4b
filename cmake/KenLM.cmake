# Defines the static library `kenlm`: the query code of KenLM's source release (LGPL).
#
# pip downloads the release, so it comes from whichever package index the user has configured.
# For an offline build, set KENLM_SOURCE_DIR (here or in the environment) to an unpacked copy.

set(KENLM_VERSION 0.3.0)
set(KENLM_SHA256 c4628bb9fb63c8a6f9240035b8b037385cfc404cb72e933cf48878291edac1e8)
set(KENLM_SOURCE_DIR "$ENV{KENLM_SOURCE_DIR}" CACHE PATH "An unpacked KenLM source release")
set(KENLM_MAX_ORDER 6 CACHE STRING "The highest language-model order that can be loaded")

set(kenlm_root "${KENLM_SOURCE_DIR}")
if(NOT kenlm_root)
  set(kenlm_root "${CMAKE_BINARY_DIR}/kenlm-${KENLM_VERSION}")
  if(NOT EXISTS "${kenlm_root}/lm/left.hh")
    execute_process(
      COMMAND "${Python_EXECUTABLE}" -m pip download --quiet --no-deps --no-binary kenlm
              --dest "${CMAKE_BINARY_DIR}" "kenlm==${KENLM_VERSION}"
      RESULT_VARIABLE failed)
    if(failed)
      message(FATAL_ERROR "pip could not download kenlm ${KENLM_VERSION}. To build offline, "
                          "unpack its source release and set KENLM_SOURCE_DIR to that folder.")
    endif()
    file(SHA256 "${kenlm_root}.tar.gz" found)
    if(NOT found STREQUAL KENLM_SHA256)
      message(FATAL_ERROR "${kenlm_root}.tar.gz has SHA-256 ${found}, not ${KENLM_SHA256}.")
    endif()
    file(ARCHIVE_EXTRACT INPUT "${kenlm_root}.tar.gz" DESTINATION "${CMAKE_BINARY_DIR}")
  endif()
endif()

file(GLOB kenlm_sources
     "${kenlm_root}/lm/*.cc" "${kenlm_root}/util/*.cc" "${kenlm_root}/util/double-conversion/*.cc")
list(FILTER kenlm_sources EXCLUDE REGEX "(main|test)\\.cc$")
add_library(kenlm STATIC ${kenlm_sources})
target_include_directories(kenlm SYSTEM PUBLIC "${kenlm_root}")
target_compile_definitions(kenlm PUBLIC KENLM_MAX_ORDER=${KENLM_MAX_ORDER})
# KenLM derives from std::binary_function, which libc++ drops in C++17 unless it is asked for.
target_compile_definitions(kenlm PUBLIC _LIBCPP_ENABLE_CXX17_REMOVED_UNARY_BINARY_FUNCTION)
target_compile_options(kenlm PRIVATE -w)
