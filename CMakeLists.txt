cmake_minimum_required(VERSION 3.25)
project(edl VERSION 0.1.0 DESCRIPTION "An elastic trainer for CPUs" LANGUAGES CXX)

set(EDL_ARCH "x86-64-v3" CACHE STRING "The oldest CPU to run on, as -march names it")
set(EDL_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize names them")
option(EDL_WERROR "Treat warnings as errors" ON)
option(EDL_TESTS "Build the tests" ON)
option(EDL_ARROW "Build the module for Parquet, Arrow files and S3" ON)

include(GNUInstallDirs)
include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/modules.cmake)

# A module may use only those above it in this list. Small folders share one, which fills its batches.
# scripts/linting/includes.py orders the folders themselves.
edl_module(base FOLDERS core/base core/schema
           USES fmt::fmt PkgConfig::xxhash PkgConfig::isal nlohmann_json::nlohmann_json Threads::Threads)
set_source_files_properties(core/base/finite.cpp PROPERTIES COMPILE_OPTIONS -fopenmp-simd)
edl_module(arrow FOLDERS core/arrow core/s3 USES edl_base ${CMAKE_DL_LIBS})
if(EDL_ARROW)
  include(cmake/arrow.cmake)
endif()
edl_module(config FOLDERS core/config USES edl_base tomlplusplus::tomlplusplus)
edl_module(tensor FOLDERS core/tensor USES edl_base)
target_compile_options(edl_tensor PUBLIC -fopenmp-simd)
set_source_files_properties(core/tensor/product_avx512.cpp PROPERTIES COMPILE_OPTIONS -mavx512f)
# These checks would move the products' sums from registers to the stack, and so make most
# tests several times slower. Every access to the heap is still checked.
if(EDL_SANITIZE)
  set_property(SOURCE core/tensor/product_avx2.cpp core/tensor/product_avx512.cpp APPEND PROPERTY
               COMPILE_OPTIONS -O2 -fno-sanitize-address-use-after-scope
               -fno-sanitize=null,alignment,object-size,pointer-overflow,bounds,vptr)
endif()
add_library(tsan_support OBJECT tests/sanitizers/suppressions.cpp)
if(EDL_SANITIZE STREQUAL thread)
  target_link_libraries(edl_tensor INTERFACE $<TARGET_OBJECTS:tsan_support>)
endif()

edl_messages(example core/formats/example.proto)
edl_messages(notes core/dataset/notes.proto)
edl_module(data FOLDERS core/formats core/store core/features core/import core/dataset
           USES edl_arrow edl_config edl_example edl_notes ZLIB::ZLIB PkgConfig::zstd Snappy::snappy
                JPEG::JPEG PNG::PNG PkgConfig::utf8proc PkgConfig::rapidjson absl::flat_hash_map
                absl::flat_hash_set absl::strings absl::time)
target_link_libraries(edl_data PUBLIC TIFF::TIFF GIF::GIF PkgConfig::webp PkgConfig::stb
                                      PkgConfig::exif)
# At -O2, GCC vectorises no loop of unknown length.
set_source_files_properties(core/import/hash_encoder.cpp PROPERTIES COMPILE_OPTIONS -ftree-vectorize)

edl_module(graph FOLDERS core/ops core/graph USES edl_config edl_tensor)
# Debian's libonnx would bring all of Protocol Buffers into every process, so we compile its format.
configure_file(${EDL_ONNX_PROTO} generated/onnx/onnx.proto COPYONLY)
edl_messages(onnx_messages onnx/onnx.proto ROOT ${PROJECT_BINARY_DIR}/generated)
edl_module(onnx_import FOLDERS core/onnx_import USES edl_graph edl_onnx_messages)
edl_module(model FOLDERS core/layers core/plugins core/zoo core/model
           USES edl_graph edl_onnx_import absl::strings ${CMAKE_DL_LIBS})
include(cmake/models.cmake)
# Lets loops that compare floats vectorise.
target_compile_options(edl_tensor PRIVATE -fno-trapping-math)

edl_module(optim FOLDERS core/optim USES edl_config)
target_compile_options(edl_optim PRIVATE -fno-trapping-math -fopenmp-simd)
edl_module(metrics FOLDERS core/metrics core/predictions USES edl_arrow)
target_compile_options(edl_metrics PRIVATE -fno-trapping-math -fopenmp-simd)

edl_module(table FOLDERS core/table USES edl_optim)
target_compile_options(edl_table PRIVATE -fopenmp-simd)
edl_module(checkpoint FOLDERS core/checkpoint USES edl_table edl_model)
edl_module(mirror FOLDERS core/mirror USES edl_checkpoint edl_arrow)

edl_messages(plan core/job/plan.proto)
edl_module(job FOLDERS core/job USES edl_checkpoint edl_metrics edl_data edl_model edl_plan)

edl_module(onnx FOLDERS core/onnx USES edl_job edl_onnx_messages)
edl_module(predictor FOLDERS core/predictor USES edl_job)

edl_messages(messages core/protocol/messages.proto)
edl_module(protocol FOLDERS core/protocol core/runtime USES edl_job edl_messages)
edl_module(server FOLDERS core/server USES edl_protocol)
edl_module(worker FOLDERS core/worker USES edl_protocol)
edl_messages(tensorboard_event core/events/tensorboard_event.proto)
edl_module(master FOLDERS core/events core/master USES edl_protocol edl_tensorboard_event)
edl_module(supervisor FOLDERS core/supervisor USES edl_protocol)

edl_messages(shared_pull transport/shared_pull.proto)
target_link_libraries(edl_shared_pull PUBLIC edl_messages)
edl_module(transport FOLDERS transport
           USES edl_protocol edl_shared_pull PkgConfig::zmq PkgConfig::openssl PkgConfig::gcrypt)

edl_messages(agent_messages transport/launch/agent.proto)
target_link_libraries(edl_agent_messages PUBLIC edl_messages)
edl_module(launch FOLDERS transport/kubernetes transport/launch
           USES edl_transport edl_supervisor edl_master edl_server edl_worker edl_agent_messages
                edl_mirror spdlog::spdlog absl::strings)

edl_module(http FOLDERS transport/http USES edl_base PkgConfig::microhttpd absl::strings)
edl_module(serve FOLDERS cli/serve USES edl_http edl_protocol edl_predictor)

edl_module(cli FOLDERS cli/terminal cli/workspace cli/report cli/commands
           USES edl_launch edl_onnx edl_predictor edl_serve CLI11::CLI11)
set(build_name "${PROJECT_VERSION} (${EDL_ARCH}, ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION})")
target_compile_definitions(edl_cli PRIVATE EDL_BUILD="${build_name}")

add_executable(edl cli/main.cpp cli/cpu_check.cpp)
target_compile_definitions(edl PRIVATE EDL_ARCH="${EDL_ARCH}")

# These only set a job up and steer it, and compile a third sooner when barely optimised.
foreach(module model onnx_import cli launch supervisor job config agent_messages notes plan
               tensorboard_event)
  target_compile_options(edl_${module} PRIVATE -Og)
endforeach()
# The linker keeps the first copy of each inline function, so the optimised modules come first.
target_link_libraries(edl PRIVATE edl_data edl_graph edl_worker edl_server edl_checkpoint edl_predictor
                                  edl_cli)

if(EDL_ARROW)
  add_dependencies(edl edl_arrow_module)
endif()

include(cmake/install.cmake)

if(EDL_TESTS)
  add_executable(bench_tables scripts/bench/tables.cpp)
  target_link_libraries(bench_tables PRIVATE edl_checkpoint)
  add_executable(bench_life_cycle scripts/bench/life_cycle.cpp)
  target_link_libraries(bench_life_cycle PRIVATE edl_checkpoint)
  add_executable(criteo_rows scripts/bench/criteo_rows.cpp)
  target_link_libraries(criteo_rows PRIVATE edl_base)

  enable_testing()
  add_subdirectory(tests)
endif()
