file(GLOB rules CONFIGURE_DEPENDS rules/*.cpp)
fuselet_layer(fusion fuse.cpp view.cpp ${rules})
target_link_libraries(fuselet_fusion PUBLIC fuselet_runtime)
