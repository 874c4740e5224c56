# What `cmake --install` copies, and the Debian package that `cpack` makes of it.

add_executable(man_page cli/man_page.cpp)
target_compile_definitions(man_page PRIVATE EDL_VERSION="${PROJECT_VERSION}")
target_link_libraries(man_page PRIVATE edl_cli)

set(extras edl.1.gz edl.bash _edl edl.fish)
add_custom_command(OUTPUT ${extras} DEPENDS edl man_page
                   COMMAND man_page > edl.1
                   COMMAND gzip --best --no-name --force edl.1
                   COMMAND edl completion bash > edl.bash
                   COMMAND edl completion zsh > _edl
                   COMMAND edl completion fish > edl.fish)
add_custom_target(program ALL DEPENDS ${extras})

set(share ${CMAKE_INSTALL_DATADIR})
install(TARGETS edl)
install(FILES ${PROJECT_BINARY_DIR}/edl.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_BINARY_DIR}/edl.bash DESTINATION ${share}/bash-completion/completions
        RENAME edl)
install(FILES ${PROJECT_BINARY_DIR}/_edl DESTINATION ${share}/zsh/vendor-completions)
install(FILES ${PROJECT_BINARY_DIR}/edl.fish DESTINATION ${share}/fish/vendor_completions.d)
install(DIRECTORY configs examples DESTINATION ${share}/edl
        PATTERN runs EXCLUDE PATTERN build EXCLUDE)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The edl developers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "edl trains models on tables, click logs and images, across processes and\nhosts that come and go.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "dataset-fashion-mnist, openssh-client, slurm-client")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
