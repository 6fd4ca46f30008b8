# Toolchain for building the Windows engine on Linux.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)

# GCC spills AVX registers with aligned moves, to a stack that it cannot align on Windows
# (GCC bug 54412).
set(CMAKE_CXX_FLAGS_INIT "-Wa,-muse-unaligned-vector-move")
set(CMAKE_C_FLAGS_INIT "${CMAKE_CXX_FLAGS_INIT} -include \"${CMAKE_CURRENT_LIST_DIR}/throttling.h\"")

# MinGW's libgomp sleeps at every barrier. ggml's own thread pool spins first.
set(GGML_OPENMP OFF CACHE BOOL "")

set(CMAKE_PROJECT_llama.cpp_INCLUDE "${CMAKE_CURRENT_LIST_DIR}/without_amx.cmake")
