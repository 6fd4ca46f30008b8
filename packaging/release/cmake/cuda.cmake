include("${CMAKE_CURRENT_LIST_DIR}/common.cmake")
set(GGML_CUDA ON CACHE BOOL "")
set(GGML_CPU OFF CACHE BOOL "")
# Otherwise the back end would need NCCL wherever the building machine happens to have it.
set(GGML_CUDA_NCCL OFF CACHE BOOL "")
# The virtual memory pool links to the driver, and NVIDIA's wheels hold no stub of it.
set(GGML_CUDA_NO_VMM ON CACHE BOOL "")
