# roctap's host and headers, as the target rocprofiler-sdk::rocprofiler-sdk.
# Paths follow this file, so the directory with the libraries can be moved as a whole.

# This file is in rocprofiler-sdk/cmake, or in the tarball's cmake/rocprofiler-sdk.
get_filename_component(rocprofiler-sdk_LIB_DIR "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
set(rocprofiler-sdk_ROOT_DIR "${rocprofiler-sdk_LIB_DIR}/rocprofiler-sdk")
set(rocprofiler-sdk_INCLUDE_DIR "${rocprofiler-sdk_ROOT_DIR}/include")
set(rocprofiler-sdk_LIBRARIES rocprofiler-sdk::rocprofiler-sdk)

if(NOT EXISTS "${rocprofiler-sdk_LIB_DIR}/librocprofiler-sdk.so.1")
  set(rocprofiler-sdk_FOUND FALSE)
  set(rocprofiler-sdk_NOT_FOUND_MESSAGE
      "${rocprofiler-sdk_LIB_DIR} lacks librocprofiler-sdk.so.1: run `cargo build --release`")
elseif(NOT TARGET rocprofiler-sdk::rocprofiler-sdk)
  add_library(rocprofiler-sdk::rocprofiler-sdk SHARED IMPORTED)
  set_target_properties(
    rocprofiler-sdk::rocprofiler-sdk
    PROPERTIES IMPORTED_LOCATION "${rocprofiler-sdk_LIB_DIR}/librocprofiler-sdk.so.1"
               IMPORTED_SONAME librocprofiler-sdk.so.1
               INTERFACE_INCLUDE_DIRECTORIES "${rocprofiler-sdk_INCLUDE_DIR}")
endif()
