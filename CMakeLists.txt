cmake_minimum_required(VERSION 3.20)
project(adnn_torch LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

# Link-time optimisation lets the search inline KenLM's hash-table probes.
include(CheckIPOSupported)
check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE)

include(cmake/KenLM.cmake)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS adnn_torch/csrc/*.cpp)
nanobind_add_module(_core NOMINSIZE NOSTRIP ${core_sources})
target_include_directories(_core PRIVATE adnn_torch/csrc)
target_compile_options(_core PRIVATE -Wall -Wextra)
# Fused products would make the instruction sets round differently.
set_source_files_properties(
  adnn_torch/csrc/alignment/attraction.cpp adnn_torch/csrc/alignment/chains.cpp
  adnn_torch/csrc/words/kernel.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
target_link_libraries(_core PRIVATE kenlm Threads::Threads)

install(TARGETS _core LIBRARY DESTINATION adnn_torch)
if(NOT SKBUILD_STATE STREQUAL "editable")
  install(DIRECTORY conf DESTINATION adnn_torch)
endif()
