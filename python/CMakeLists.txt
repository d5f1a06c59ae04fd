find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS PROTECT_STACK
  binding/arrays.cpp binding/interrupt.cpp binding/model.cpp binding/module.cpp binding/ops.cpp
  binding/session.cpp binding/text.cpp)
target_link_libraries(_core PRIVATE fuselet::fuselet fuselet_private)
target_compile_definitions(_core PRIVATE FUSELET_VERSION="${PROJECT_VERSION}")
# Other extensions in the process bring their own fmt, Eigen and JSON, which must not meet ours.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
nanobind_add_stub(core_stub MODULE _core OUTPUT _core.pyi
  PYTHON_PATH $<TARGET_FILE_DIR:_core> DEPENDS _core)

if(SKBUILD)
  install(TARGETS _core DESTINATION fuselet)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/_core.pyi DESTINATION fuselet)
  install(TARGETS fuselet_cli DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
