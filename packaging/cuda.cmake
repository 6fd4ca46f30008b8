# Included into the CUDA build in place of engine.cmake.
include("${CMAKE_CURRENT_LIST_DIR}/engine.cmake")

# CMake takes the toolkit's library folder for a system one and leaves it out of the run path. The
# engine would then load only where the user has added that folder to the loader's path.
function(add_toolkit_to_run_path)
    get_filename_component(folder "${CUDA_cudart_LIBRARY}" DIRECTORY)
    set_property(TARGET ggml-cuda APPEND PROPERTY INSTALL_RPATH "${folder}")
endfunction()
cmake_language(DEFER CALL add_toolkit_to_run_path)
