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

# The instruction sets: each has a vector width in bytes, and compiler flags.
add_c_library(cpu csrc/cpu.c)
add_c_library(threads csrc/team.c)
set(isas baseline)
set(baseline_bytes 16)
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" TARGET_IS_X86_64)
if(TARGET_IS_X86_64)
  list(APPEND isas avx2 avx512)
  set(avx2_bytes 32)
  set(avx2_flags -mavx2 -mfma -mpopcnt)
  set(avx512_bytes 64)
  if(FASTNN_EMULATE_AVX512)
    target_compile_definitions(cpu PRIVATE FNN_EMULATE_AVX512)
    set(avx512_flags ${avx2_flags} -Wno-psabi)
  else()
    set(avx512_flags ${avx2_flags} -mavx512f -mavx512dq -mavx512bw -mavx512vl)
  endif()
endif()

function(compile_for target isa itemsize)
  target_compile_options(${target} PRIVATE ${${isa}_flags})
  target_compile_definitions(${target} PRIVATE
    FNN_VECTOR_BYTES=${${isa}_bytes} FNN_ITEMSIZE=${itemsize})
endfunction()

# The primitives, once per instruction set and dtype.
set(tables cpu)
foreach(isa ${isas})
  foreach(itemsize 4 8)
    add_c_library(${isa}_${itemsize} csrc/table.c)
    compile_for(${isa}_${itemsize} ${isa} ${itemsize})
    target_compile_definitions(${isa}_${itemsize} PRIVATE FNN_TABLE=fnn_${isa}_${itemsize})
    list(APPEND tables ${isa}_${itemsize})
  endforeach()
endforeach()

function(add_extension name c_file folder)
  python_add_library(${name} MODULE ${c_file} WITH_SOABI)
  target_link_libraries(${name} PRIVATE Python::NumPy)
  target_compile_definitions(${name} PRIVATE NPY_NO_DEPRECATED_API=NPY_1_7_API_VERSION)
  target_compile_options(${name} PRIVATE $<$<BOOL:${FASTNN_SANITIZE}>:-O0>) # the quickest to build
  install(TARGETS ${name} DESTINATION ${folder})
endfunction()

# One extension module per .pyx file. NAME_isa.pyx inlines its primitives, in float32, so it becomes
# a module per instruction set: NAME_baseline, NAME_avx2 and so on.
file(GLOB kernels CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR}/src src/fastnn/*/_kernels/*.pyx)
set(directives
  language_level=3,boundscheck=${boundscheck},wraparound=False,cdivision=True,auto_pickle=False)
foreach(path ${kernels})
  get_filename_component(name ${path} NAME_WE)
  get_filename_component(folder ${path} DIRECTORY)
  add_custom_command(
    OUTPUT ${name}.c
    COMMAND Python::Interpreter -m cython -X ${directives} --depfile ${CMAKE_SOURCE_DIR}/src/${path}
            -o ${CMAKE_CURRENT_BINARY_DIR}/${name}.c
    DEPENDS src/${path}
    DEPFILE ${name}.c.dep
    VERBATIM)
  if(name MATCHES "^(.*)_isa$")
    set(stem ${CMAKE_MATCH_1})
    add_custom_target(${name} DEPENDS ${name}.c) # so that its modules do not each generate it
    foreach(isa ${isas})
      add_extension(${stem}_${isa} ${name}.c ${folder})
      add_dependencies(${stem}_${isa} ${name})
      compile_for(${stem}_${isa} ${isa} 4)
      target_compile_definitions(${stem}_${isa} PRIVATE PyInit_${name}=PyInit_${stem}_${isa})
    endforeach()
  else()
    add_extension(${name} ${name}.c ${folder})
  endif()
endforeach()
target_link_libraries(simd PRIVATE ${tables})
target_link_libraries(team PRIVATE threads Threads::Threads)
