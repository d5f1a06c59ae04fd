# What `cmake --install` copies, and the Debian package that `cpack` makes of it.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

get_property(layers GLOBAL PROPERTY FUSELET_LAYERS)
foreach(layer IN LISTS layers)
  string(REPLACE profile fuselet exported ${layer}) # the top layer stands for the whole
  set_target_properties(fuselet_${layer} PROPERTIES EXPORT_NAME ${exported})
  install(TARGETS fuselet_${layer} EXPORT fuselet INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  if(EXISTS ${PROJECT_SOURCE_DIR}/${layer}/include)
    install(DIRECTORY ${layer}/include/ TYPE INCLUDE)
  endif()
endforeach()
if(TARGET fuselet_cli)
  install(TARGETS fuselet_cli)
endif()
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/fuselet)
install(EXPORT fuselet NAMESPACE fuselet:: FILE fuselet-targets.cmake DESTINATION ${package})
configure_file(cmake/fuselet-config.cmake.in cmake/fuselet-config.cmake @ONLY)
write_basic_package_version_file(cmake/fuselet-config-version.cmake COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/cmake/ DESTINATION ${package})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The fuselet project")
  set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The command, the static libraries and their headers.")
  # The command's libraries are found by dpkg-shlibdeps. These are for programs that link ours.
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "libtbb-dev, libfmt-dev, libyaml-cpp-dev, libpcre2-dev, libutf8proc-dev")
  include(CPack)
endif()
