cmake_minimum_required(VERSION 3.21)
project(fastnn LANGUAGES C)

option(FASTNN_WERROR "Treat warnings in csrc/ as errors" OFF)
option(FASTNN_EMULATE_AVX512 "Build the avx512 table's wide vectors from AVX2, to test it anywhere" OFF)
option(FASTNN_SANITIZE "Build with AddressSanitizer, UBSan and Cython's bounds checks" OFF)

if(NOT CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "fastnn's kernels need GCC or Clang, not ${CMAKE_C_COMPILER_ID}.")
endif()
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(Threads REQUIRED)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include_directories(csrc src/fastnn/include)
# Never -ffast-math: linking with it makes the whole process flush denormals.
add_compile_options(-ffp-contract=fast -fno-math-errno -fno-trapping-math)

set(boundscheck False)
if(FASTNN_SANITIZE)
  set(boundscheck True)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -O1 -g1 -fno-omit-frame-pointer)
  add_compile_definitions(FNN_SANITIZE)
  add_link_options(${sanitizers})
endif()

function(add_c_library name)
  add_library(${name} OBJECT ${ARGN})
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wshadow $<$<BOOL:${FASTNN_WERROR}>:-Werror>)
endfunction()

# The primitives, once per instruction set and dtype.
add_c_library(cpu csrc/cpu.c)
add_c_library(threads csrc/team.c)
set(tables cpu)
macro(add_tables isa vector_bytes)
  foreach(itemsize 4 8)
    add_c_library(${isa}_${itemsize} csrc/table.c)
    target_compile_options(${isa}_${itemsize} PRIVATE ${ARGN})
    target_compile_definitions(${isa}_${itemsize} PRIVATE
      FNN_TABLE=fnn_${isa}_${itemsize} FNN_VECTOR_BYTES=${vector_bytes} FNN_ITEMSIZE=${itemsize})
    list(APPEND tables ${isa}_${itemsize})
  endforeach()
endmacro()

add_tables(baseline 16)
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" TARGET_IS_X86_64)
if(TARGET_IS_X86_64)
  set(avx2 -mavx2 -mfma -mpopcnt)
  add_tables(avx2 32 ${avx2})
  if(FASTNN_EMULATE_AVX512)
    target_compile_definitions(cpu PRIVATE FNN_EMULATE_AVX512)
    add_tables(avx512 64 ${avx2} -Wno-psabi)
  else()
    add_tables(avx512 64 ${avx2} -mavx512f -mavx512dq -mavx512bw -mavx512vl)
  endif()
endif()

# One extension module per .pyx file.
file(GLOB kernels CONFIGURE_DEPENDS src/fastnn/_kernels/*.pyx)
set(directives
  language_level=3,boundscheck=${boundscheck},wraparound=False,cdivision=True,auto_pickle=False)
foreach(source ${kernels})
  get_filename_component(name ${source} NAME_WE)
  add_custom_command(
    OUTPUT ${name}.c
    COMMAND Python::Interpreter -m cython -X ${directives} --depfile ${source}
            -o ${CMAKE_CURRENT_BINARY_DIR}/${name}.c
    DEPENDS ${source}
    DEPFILE ${name}.c.dep
    VERBATIM)
  python_add_library(${name} MODULE ${name}.c WITH_SOABI)
  target_link_libraries(${name} PRIVATE Python::NumPy)
  target_compile_definitions(${name} PRIVATE NPY_NO_DEPRECATED_API=NPY_1_7_API_VERSION)
  target_compile_options(${name} PRIVATE $<$<BOOL:${FASTNN_SANITIZE}>:-O0>) # the quickest to build
  install(TARGETS ${name} DESTINATION fastnn/_kernels)
endforeach()
target_link_libraries(simd PRIVATE ${tables})
target_link_libraries(team PRIVATE threads Threads::Threads)
