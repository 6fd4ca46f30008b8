# Initial cache for every part of a release's engine. Back ends are modules, so one set of files
# serves any processor, with or without a GPU.
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
set(BUILD_SHARED_LIBS ON CACHE BOOL "")
set(GGML_BACKEND_DL ON CACHE BOOL "")
set(GGML_NATIVE OFF CACHE BOOL "")
set(GGML_CCACHE OFF CACHE BOOL "")
foreach(part COMMON TESTS TOOLS EXAMPLES SERVER APP)
    set(LLAMA_BUILD_${part} OFF CACHE BOOL "")
endforeach()

# The libraries are taken from the build folder, and find one another wherever they end up.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON CACHE BOOL "")
set(CMAKE_INSTALL_RPATH "$ORIGIN" CACHE STRING "")
# The bindings open `libllama.so`, and a versioned name beside it would be a second copy.
set(CMAKE_PLATFORM_NO_VERSIONED_SONAME ON CACHE BOOL "")
