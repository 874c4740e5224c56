# The module lib/edl/edl_arrow.so, which edl loads when a job needs Parquet, Arrow files or S3. It
# lies below the binary's folder in the build tree, and beside that folder when installed.

set(module_folder lib/edl)
edl_sources(module_sources core/arrow_module)
add_library(edl_arrow_module MODULE ${module_sources})
set_target_properties(edl_arrow_module PROPERTIES
  PREFIX "" OUTPUT_NAME edl_arrow LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${module_folder}
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON UNITY_BUILD OFF)
target_include_directories(edl_arrow_module PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(edl_arrow_module PRIVATE fmt::fmt)
# At -O2, GCC vectorises no loop of unknown length.
set_source_files_properties(core/arrow_module/column_values.cpp core/arrow_module/column_pages.cpp
                            core/arrow_module/flat_column.cpp PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
# The binary exports nothing, so a call into it must fail here and not when the module is loaded.
if(NOT EDL_SANITIZE)
  target_link_options(edl_arrow_module PRIVATE -Wl,-z,defs)
endif()
install(TARGETS edl_arrow_module DESTINATION ${module_folder})

find_package(Arrow 21 QUIET)
if(Arrow_FOUND AND ARROW_S3)
  find_package(Parquet QUIET)
endif()
if(Parquet_FOUND)
  # Newer releases keep S3 in a library of its own.
  find_package(ArrowS3 QUIET)
  target_link_libraries(edl_arrow_module PRIVATE Parquet::parquet_shared Arrow::arrow_shared
                        $<TARGET_NAME_IF_EXISTS:ArrowS3::arrow_s3_shared>)
  set_target_properties(edl_arrow_module PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  return()
endif()

execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/fetch-arrow RESULT_VARIABLE fetch_status
                OUTPUT_VARIABLE arrow_folder OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT fetch_status EQUAL 0)
  message(FATAL_ERROR "The system has no Apache Arrow with Parquet and S3, and scripts/fetch-arrow "
                      "failed. Install one, or set EDL_ARROW=OFF to do without.")
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS scripts/arrow-requirements.txt)
target_include_directories(edl_arrow_module SYSTEM PRIVATE ${arrow_folder}/include)

# Arrow's libraries go beside the module, so that deleting the cache breaks no binary.
file(GLOB arrow_libraries ${arrow_folder}/lib/*)
file(COPY ${arrow_libraries} DESTINATION ${PROJECT_BINARY_DIR}/${module_folder})
target_link_libraries(edl_arrow_module PRIVATE ${arrow_libraries})
set_target_properties(edl_arrow_module PROPERTIES INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
install(FILES ${arrow_libraries} DESTINATION ${module_folder})
install(DIRECTORY ${arrow_folder}/licenses/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/arrow)
