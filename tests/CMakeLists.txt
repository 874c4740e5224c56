find_package(doctest REQUIRED)

# Test code takes three times as long to compile when optimised, and gains nothing by it.
add_compile_options(-O0)
add_compile_definitions(DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

edl_module(test_support FOLDERS support USES edl_base doctest::doctest)

# edl_test(NAME FOLDERS ... USES ...) makes the program build/tests/test_NAME, which runs in the
# root of the checkout.
function(edl_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FOLDERS;USES")
  edl_sources(sources ${arg_FOLDERS})
  if(NOT sources)
    return()
  endif()
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE edl_test_support ${arg_USES})
  add_test(NAME ${name} COMMAND test_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 1200)
endfunction()

edl_test(base FOLDERS core/base USES edl_base)
edl_test(config FOLDERS core/config USES edl_config)

edl_module(test_data_files FOLDERS data_files USES edl_data edl_test_support)
edl_test(data FOLDERS core/formats core/store core/features core/dataset USES edl_test_data_files)

edl_test(tensor FOLDERS core/tensor USES edl_tensor)
target_compile_options(test_tensor PRIVATE -O1)  # Its scalar references run for a while.

edl_module(test_allocations FOLDERS allocations USES edl_base)
edl_test(model FOLDERS core/ops core/model core/layers core/zoo
               USES edl_test_allocations edl_model edl_checkpoint)
foreach(source ../examples/plugin/example.cpp core/model/plugins/faulty.cpp
               core/model/plugins/stale.cpp)
  cmake_path(GET source STEM plugin)
  add_library(plugin_${plugin} MODULE ${source})
  target_link_libraries(plugin_${plugin} PRIVATE edl::plugin)
  add_dependencies(test_model plugin_${plugin})
endforeach()
set_source_files_properties(core/model/plugin_test.cpp e2e/own_models_test.cpp PROPERTIES
  COMPILE_DEFINITIONS "EDL_BUILD_FOLDER=\"${PROJECT_BINARY_DIR}\"")

edl_test(onnx_import FOLDERS core/onnx_import USES edl_onnx_import)

edl_test(optim FOLDERS core/optim USES edl_optim)
edl_test(metrics FOLDERS core/metrics USES edl_metrics edl_config)

edl_test(table FOLDERS core/table USES edl_table)
edl_test(checkpoint FOLDERS core/checkpoint core/mirror USES edl_mirror)

edl_test(job FOLDERS core/predictions core/job core/onnx USES edl_job edl_onnx)

edl_test(sim FOLDERS sim core/master core/supervisor core/worker
             USES edl_supervisor edl_master edl_server edl_worker)
target_compile_options(test_sim PRIVATE -O1)  # It runs for longer than it compiles.

edl_test(transport FOLDERS transport USES edl_transport)
edl_test(http FOLDERS transport/http USES edl_http)

add_subdirectory(fuzz)

# Taking the rules out is too slow for every change, but their entries must keep up with the source.
add_test(NAME rules_match_source COMMAND ${PROJECT_SOURCE_DIR}/scripts/break_rules.py --list)

edl_test(launch FOLDERS transport/kubernetes transport/launch USES edl_launch)
edl_test(cli FOLDERS cli/terminal cli/workspace USES edl_cli)

# One program drives the real binary. Each of its files is a test of its own, `e2e_NAME`, so that
# ctest can run them side by side.
edl_sources(e2e_sources e2e)
add_executable(test_e2e ${e2e_sources})
target_link_libraries(test_e2e PRIVATE edl_test_support edl_test_data_files edl_checkpoint
                                       edl_messages PkgConfig::openssl)
add_library(plugin_hazards MODULE e2e/plugins/hazards.cpp)
target_link_libraries(plugin_hazards PRIVATE edl::plugin)
add_dependencies(test_e2e edl plugin_example plugin_hazards)
# The predictor is compared with the real binary, on models that it trains.
edl_test(predictor FOLDERS core/predictor USES edl_test_allocations edl_test_data_files edl_cli)
target_sources(test_predictor PRIVATE e2e/harness.cpp)
add_dependencies(test_predictor edl plugin_example)
# Only this file knows the paths, so that checkouts share the others in the compiler's cache.
set_source_files_properties(e2e/harness.cpp PROPERTIES COMPILE_DEFINITIONS
  "EDL_PROGRAM=\"$<TARGET_FILE:edl>\";EDL_CHECKOUT=\"${PROJECT_SOURCE_DIR}\"")
foreach(source ${e2e_sources})
  if(source MATCHES "/([a-z0-9_]+)_test\\.cpp$")
    add_test(NAME e2e_${CMAKE_MATCH_1} COMMAND test_e2e --source-file=*/${CMAKE_MATCH_1}_test.cpp
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(e2e_${CMAKE_MATCH_1} PROPERTIES TIMEOUT 1200 LABELS e2e
                                                         SKIP_RETURN_CODE 77)
  endif()
endforeach()
# The longest starts first, even before ctest has timed any.
set_tests_properties(e2e_fashion PROPERTIES COST 100)

# Other programs read what edl writes. They would only slow a build with sanitizers down.
if(NOT EDL_SANITIZE)
  add_executable(onnx_run ecosystem/onnx_run.cpp)
  target_link_libraries(onnx_run PRIVATE edl_onnx_import)
  file(GLOB ecosystem_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ecosystem
       ecosystem/test_*.py)
  foreach(file IN LISTS ecosystem_tests)
    string(REGEX REPLACE "^test(.*)\\.py$" "ecosystem\\1" name ${file})
    add_test(NAME ${name}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/ecosystem/run ${PROJECT_BINARY_DIR} ${file})
    set_tests_properties(${name} PROPERTIES TIMEOUT 1200 LABELS ecosystem)
  endforeach()
  # Its cluster lies in one cgroup, which gets no more CPU time than one thread of another test.
  set_tests_properties(ecosystem_kubernetes PROPERTIES RUN_SERIAL ON)
endif()
