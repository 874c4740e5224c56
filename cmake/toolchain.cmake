# Compiler flags, the compiler cache and the linker.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# Most of a file's compile time goes on library headers, so files are compiled in batches that read
# them once. Names in anonymous namespaces must therefore be distinct within a target.
option(CMAKE_UNITY_BUILD "Compile the sources of each target in batches" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
# A batch includes its files by their absolute paths, which must reach neither messages nor the cache.
add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)

# Option structs are filled with designated initializers that leave fields out on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
# GCC 12 sees overlapping copies inside std::string wherever it happens to inline enough of it.
# It also takes the files of a batch for headers, whose classes must not hold file-local types.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-subobject-linkage>")
if(EDL_WERROR)
  add_compile_options(-Werror)
endif()
if(EDL_ARCH AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_compile_options(-march=${EDL_ARCH})
endif()
# Nothing reads errno after a maths call, and setting it keeps loops from vectorising.
add_compile_options(-fno-math-errno)
# Only the fused multiply-adds that the source asks for, so that a loop's vector body and its scalar
# tail round alike, and so do all compilers.
add_compile_options(-ffp-contract=off)

if(EDL_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=${EDL_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -Wno-error)
  add_link_options(-fsanitize=${EDL_SANITIZE})
endif()

# With paths relative to the checkout, every clone shares one cache.
find_program(EDL_CCACHE ccache)
if(EDL_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
                                  CCACHE_NOHASHDIR=1 ${EDL_CCACHE})
endif()

find_program(EDL_MOLD mold)
if(EDL_MOLD)
  add_link_options(-fuse-ld=mold)
endif()
add_link_options(-Wl,--as-needed)
