"""Installing the engine by the first route that works."""

import sys
from pathlib import Path

from bootstrap.console import SetupError, say
from bootstrap.environment import Environment
from bootstrap.machine import lacks_libraries
from bootstrap.project import ENGINE, ROOT
from bootstrap.routes import RUNTIME_WHEELS, CudaBuild, CudaWheel, Plan, Route
from bootstrap.wheels import obtain_wheel

_CHECK = """\
import os, sys
sys.path.append(sys.argv[1])
os.environ.pop("CUDA_VISIBLE_DEVICES", None)
from app.engine.nvidia import preload_runtime
preload_runtime()
import llama_cpp
if sys.argv[2] == "gpu" and not llama_cpp.llama_supports_gpu_offload():
    sys.exit("The engine loads, but finds no GPU that it can use.")
"""


def install_engine(environment: Environment, plan: Plan) -> Route:
    if plan.skipped:
        say(plan.skipped)
    for route in plan.routes:
        try:
            _install(environment, route)
        except SetupError as error:
            say(str(error))
        else:
            return route
    if _uses_gpu(plan.routes[0]):
        raise SetupError(
            "No CUDA engine could be installed, for the reasons above.\n"
            "To do without the GPU, run: python start.py --engine cpu"
        )
    raise SetupError("The engine could not be installed, for the reason above.")


def engine_loads(environment: Environment) -> bool:
    try:
        _check(environment, "cpu")
    except SetupError:
        return False
    return True


def _install(environment: Environment, route: Route) -> None:
    # pip cannot tell the variants apart, and another route's runtime would be preloaded.
    environment.uninstall(ENGINE, "nvidia-*")
    if isinstance(route, CudaBuild) and lacks_libraries(Path(route.nvcc)):
        environment.pip("Adding cuBLAS to the CUDA compiler", "install", *_toolkit_parts(route))
    wheel = obtain_wheel(environment, route)
    runtime = RUNTIME_WHEELS[route.cuda[0]] if isinstance(route, CudaWheel) else ()
    environment.pip(f"Installing the {route}", "install", wheel, *runtime)
    try:
        _check(environment, "gpu" if _uses_gpu(route) else "cpu")
    except SetupError as error:
        advice = f"To get this engine afresh, delete {wheel.parent}"
        if sys.platform == "win32":
            advice += "\nFor a missing DLL, run: winget install Microsoft.VCRedist.2015+.x64"
        raise SetupError(f"{error}\n{advice}") from error


def _check(environment: Environment, device: str) -> None:
    environment.run_python("Checking the engine", "-c", _CHECK, ROOT, device)


def _toolkit_parts(route: CudaBuild) -> list[str]:
    major, minor = route.cuda
    suffix = f"-cu{major}" if major < 13 else ""
    return [f"nvidia-{part}{suffix}=={major}.{minor}.*" for part in ("cublas", "nvml-dev")]


def _uses_gpu(route: Route) -> bool:
    return isinstance(route, CudaBuild | CudaWheel)
