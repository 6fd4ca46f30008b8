"""Which ways of getting the engine suit a machine, best first."""

from dataclasses import dataclass

from app.engine.nvidia import Driver
from bootstrap.console import SetupError
from bootstrap.machine import Machine, Version

CHOICES = ("auto", "cuda-build", "cuda-wheel", "cpu")


@dataclass(frozen=True)
class CudaBuild:
    nvcc: str
    cuda: Version
    capabilities: tuple[Version, ...]

    def __str__(self) -> str:
        return f"CUDA {_dotted(self.cuda)} engine"


@dataclass(frozen=True)
class CudaWheel:
    cuda: Version

    def __str__(self) -> str:
        return f"prebuilt CUDA {_dotted(self.cuda)} engine"


@dataclass(frozen=True)
class CpuBuild:
    def __str__(self) -> str:
        return "CPU engine"


@dataclass(frozen=True)
class CpuWheel:
    def __str__(self) -> str:
        return "prebuilt CPU engine"


Route = CudaBuild | CudaWheel | CpuBuild | CpuWheel


@dataclass(frozen=True)
class Plan:
    routes: tuple[Route, ...]
    """To be tried in order. All use the GPU or none does, so a failure never ends on the CPU."""
    skipped: str = ""
    """Why a better route is not among them."""
    warning: str = ""
    """Why a card that is present goes unused. It is shown at every start."""


# llama-cpp-python's wheels, newest first, from its README and build-wheels-cuda.yaml.
_WHEELS = ((13, 2), (13, 0), (12, 5), (12, 4), (12, 3), (12, 2), (12, 1), (11, 8))
_LINUX_ONLY_WHEELS = ((12, 3), (12, 2), (12, 1))
_WHEEL_CAPABILITIES = {13: ((7, 5), (99, 9)), 12: ((6, 0), (99, 9)), 11: ((6, 0), (8, 9))}

# A runtime serves the older wheels of its major release, and runs on any driver of that release.
RUNTIME_WHEELS = {
    13: ("nvidia-cuda-runtime==13.2.86", "nvidia-cublas==13.4.0.1", "nvidia-cuda-nvrtc==13.2.86"),
    12: ("nvidia-cuda-runtime-cu12==12.9.79", "nvidia-cublas-cu12==12.9.1.4"),
    11: ("nvidia-cuda-runtime-cu11==11.8.89", "nvidia-cublas-cu11==11.11.3.6"),
}


def plan_engine(machine: Machine, choice: str = "auto") -> Plan:
    driver = machine.driver
    if choice == "cpu":
        reason = "The engine is set to the CPU. To use the GPU, run: python start.py --engine auto"
        return Plan(_cpu_routes(machine), warning=reason if driver else "")
    if driver is None:
        if choice != "auto":
            raise SetupError(
                f"The engine is set to {choice}, but no NVIDIA driver answers.\n"
                "Install the driver, or run: python start.py --engine auto"
            )
        reason = (
            "This machine has an NVIDIA card but no working driver, so models run on the CPU.\n"
            "Install NVIDIA's driver and restart; start.py then sets up the GPU by itself."
        )
        return Plan(_cpu_routes(machine), warning=reason if machine.card else "")

    builds, no_build = _cuda_builds(machine, driver)
    wheels, no_wheel = _cuda_wheels(machine, driver)
    if choice != "auto":
        routes, obstacle = (builds, no_build) if choice == "cuda-build" else (wheels, no_wheel)
        if not routes:
            raise SetupError(f"{obstacle}\nTo leave {choice}, run: python start.py --engine auto")
        return Plan(routes)
    if builds or wheels:
        return Plan(builds + wheels, skipped=no_build)
    return Plan(_cpu_routes(machine), warning=f"Models run on the CPU. {no_build} {no_wheel}")


def _cpu_routes(machine: Machine) -> tuple[Route, ...]:
    if not machine.windows:
        return (CpuBuild(),)
    # Visual Studio's compiler is several gigabytes: too much to ask for.
    return (CpuBuild(), CpuWheel()) if machine.compiler else (CpuWheel(),)


def _cuda_builds(machine: Machine, driver: Driver) -> tuple[tuple[Route, ...], str]:
    toolkit = machine.toolkit
    if toolkit is None:
        return (), "There is no CUDA compiler to build the engine with."
    name = f"The CUDA {_dotted(toolkit.version)} compiler"
    if not machine.compiler:
        return (), f"{name} has no C++ compiler to work with."
    if toolkit.version[0] > driver.cuda[0]:
        return (), f"{name} is too new for the driver, which runs CUDA {_dotted(driver.cuda)}."
    if not toolkit.capabilities.issuperset(driver.capabilities):
        return (), f"{name} does not support {' with '.join(driver.gpus)}."
    capabilities = tuple(sorted(set(driver.capabilities)))
    return (CudaBuild(toolkit.nvcc.as_posix(), toolkit.version, capabilities),), ""


def _cuda_wheels(machine: Machine, driver: Driver) -> tuple[tuple[Route, ...], str]:
    if not machine.x86_64:
        return (), "Prebuilt CUDA engines exist for x86-64 only."

    def fits(cuda: Version) -> bool:
        oldest, newest = _WHEEL_CAPABILITIES[cuda[0]]
        return (
            # The driver compiles a wheel's PTX for newer cards, and cannot read a later release's.
            cuda <= driver.cuda
            and all(oldest <= capability <= newest for capability in driver.capabilities)
            and not (machine.windows and cuda in _LINUX_ONLY_WHEELS)
        )

    # The runner-up covers a release for which one wheel was never published.
    if wheels := tuple(CudaWheel(cuda) for cuda in _WHEELS if fits(cuda))[:2]:
        return wheels, ""
    return (), (
        f"No prebuilt engine supports {' with '.join(driver.gpus)} on driver {driver.version}: "
        "they need compute capability 6.0 and a driver for CUDA 11.8, or newer."
    )


def _dotted(version: Version) -> str:
    return f"{version[0]}.{version[1]}"
