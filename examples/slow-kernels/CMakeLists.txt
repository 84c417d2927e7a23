cmake_minimum_required(VERSION 3.16)
project(slow-kernels C)

find_package(rocprofiler-sdk 1.0 REQUIRED)
find_package(Threads REQUIRED)

add_library(slow_kernels MODULE slow_kernels.c)
target_link_libraries(slow_kernels PRIVATE rocprofiler-sdk::rocprofiler-sdk Threads::Threads ${CMAKE_DL_LIBS})
