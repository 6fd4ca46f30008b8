# GCC 12's AMX intrinsics take `long` for 64 bits, and do not assemble for Windows. Processors
# with AMX use AVX-512 instead, as they do with MSVC.
cmake_language(DEFER CALL target_compile_options ggml-cpu-sapphirerapids PRIVATE -mno-amx-int8)
