# Included into llama-cpp-python's build. Chat needs neither llama.cpp's `common` library nor its
# multimodal one, and they are half of the compile time. The package forces the first on in the
# cache, which only a normal variable can override.
set(LLAMA_BUILD_COMMON OFF)
set(LLAVA_BUILD OFF)
