# The core without Python, for the sanitizers: see `make sanitize`.
cmake_minimum_required(VERSION 3.20)
project(core_tests LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(SANITIZERS "address,undefined" CACHE STRING "The value of -fsanitize=")
set(root "${CMAKE_CURRENT_SOURCE_DIR}/../..")
add_compile_options(-O1 -g1 -fsanitize=${SANITIZERS} -fno-sanitize-recover=all)
add_compile_options(-ffp-contract=off)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=${SANITIZERS})

find_package(Threads REQUIRED)
include("${root}/cmake/KenLM.cmake")
# KenLM packs its tables and reads them unaligned, by design.
target_compile_options(kenlm PUBLIC -fno-sanitize=alignment)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${root}/adnn_torch/csrc/*.cpp")
list(FILTER sources EXCLUDE REGEX "/bindings/")
add_executable(core_tests core_tests.cpp ${sources})
target_include_directories(core_tests PRIVATE "${root}/adnn_torch/csrc")
target_link_libraries(core_tests PRIVATE kenlm Threads::Threads)
