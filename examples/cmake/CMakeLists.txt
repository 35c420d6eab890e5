cmake_minimum_required(VERSION 3.21)
project(clip LANGUAGES CXX)

find_package(Torch REQUIRED)

add_library(clip_ops SHARED src/clip.cpp)
target_compile_features(clip_ops PRIVATE cxx_std_20)
target_link_libraries(clip_ops PRIVATE torch)

install(TARGETS clip_ops DESTINATION clip)
