cmake_minimum_required(VERSION 3.21)
project(clip LANGUAGES CXX)

find_package(Torch REQUIRED)

add_library(clip_ops SHARED src/clip.cpp)
target_compile_features(clip_ops PRIVATE cxx_std_20)
target_link_libraries(clip_ops PRIVATE torch)

# One name on every system, apart from its ending. A DLL exports nothing unless it is told to.
set_target_properties(clip_ops PROPERTIES PREFIX lib WINDOWS_EXPORT_ALL_SYMBOLS ON)

install(TARGETS clip_ops LIBRARY DESTINATION clip RUNTIME DESTINATION clip)
