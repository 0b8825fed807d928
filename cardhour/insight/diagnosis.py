"""Why a job failed, from how it ended and the end of its logs."""

import re
from typing import NamedTuple

from cardhour.jobs.model import Cause, Diagnosis

UNKNOWN = "unknown"


class Sign(NamedTuple):
    code: str
    pattern: str
    message: str
    advice: str


SIGNS = (  # of several on one line, the first counts
    Sign(
        "gpu-out-of-memory",
        r"(CUDA|HIP|NPU|XPU)( error:)? out of memory|(cuda|torch)\.OutOfMemoryError|CUDA_ERROR_OUT_OF_MEMORY"
        r"|hipErrorOutOfMemory|CUBLAS_STATUS_ALLOC_FAILED"
        r"|OOM when allocating|RESOURCE_EXHAUSTED: Out of memory"
        r"|[Cc]uda failure.{0,10}out of memory",
        "A GPU ran out of memory.",
        "Use a smaller batch, mixed precision or gradient checkpointing, or a card with more memory.",
    ),
    Sign(
        "host-out-of-memory",
        r"oom[-_]kill|Out Of Memory|^MemoryError|std::bad_alloc|Cannot allocate memory|can't allocate memory"
        r"|TERM_MEMLIMIT|Exceeded job memory limit|_ArrayMemoryError|is killed by signal: Killed",
        "The job used more of the node's memory than it had.",
        "Ask for more `memory`, or use fewer data-loading workers.",
    ),
    Sign(
        "time-limit",
        r"DUE TO TIME LIMIT|TERM_RUNLIMIT",
        "The job reached its time limit.",
        "Raise `time_limit`, or save checkpoints and continue with `retry` on `timed_out`.",
    ),
    Sign(
        "node-failure",
        r"DUE TO NODE FAILURE|uncorrectable ECC error|GPU has fallen off the bus",
        "A node failed under the job.",
        "This is no fault of the job. Submit it again, or give it `retry` on `node_failure`.",
    ),
    Sign(
        "driver-too-old",
        r"driver version is insufficient|NVIDIA driver on your system is too old|cudaErrorInsufficientDriver"
        r"|PTX was compiled with an unsupported toolchain",
        "The node's driver is too old for this CUDA toolkit.",
        "Install a build for an older CUDA. `cardhour doctor --gpu` shows the newest that the driver takes.",
    ),
    Sign(
        "wrong-torch-build",
        r"Torch not compiled with CUDA|no kernel image is available"
        r"|hipErrorNoBinaryForGpu|invalid device function"
        r"|is not compatible with the current PyTorch|doesn't have NCCL built in",
        "This PyTorch was not built for these cards.",
        "Install the build for them: CUDA of the right version for NVIDIA, the vendor's DTK wheel for a DCU.",
    ),
    Sign(
        "no-gpu-visible",
        r"No (CUDA|HIP) GPUs are available|no (CUDA|ROCm)-capable device"
        r"|Found no NVIDIA driver|No devices were found"
        r"|CUDA_ERROR_NO_DEVICE|invalid device ordinal|NVIDIA-SMI has failed|no GPUs found"
        r"|but torch\.cuda\.is_available\(\) is False",
        "The job could not see the GPU that it wanted.",
        "Ask for enough `gpus`, and do not set CUDA_VISIBLE_DEVICES yourself.",
    ),
    Sign(
        "missing-module",
        r"Unable to locate a modulefile|module\(s\) are unknown"
        r"|set-up failed at: module|module: command not found",
        "A module could not be loaded.",
        "Choose one that `cardhour clusters NAME --environments` lists.",
    ),
    Sign(
        "missing-conda-env",
        r"EnvironmentNameNotFound|Could not find conda environment|EnvironmentLocationNotFound"
        r"|Not a conda environment|set-up failed at: conda|conda init' before|conda was not found",
        "The conda environment could not be activated.",
        "Choose one that `cardhour clusters NAME --environments` lists, and give it as `conda`.",
    ),
    Sign(
        "package-conflict",
        r"ERROR: Cannot install|ResolutionImpossible|UnsatisfiableError|Could not solve for environment",
        "The packages that were asked for do not go together.",
        "Loosen their versions. A vendor's PyTorch is never replaced, so ask for no other version of it.",
    ),
    Sign(
        "package-not-found",
        r"ERROR: (Could not find a version|No matching distribution|Invalid requirement|Could not open req)"
        r"|PackagesNotFound|ResolvePackageNotFound",
        "The installer could not find a package.",
        "Check its name and version. If the cluster has no internet, set `pip_index` or `conda_channels`.",
    ),
    Sign(
        "channel-unreachable",
        r"CondaHTTPError|CondaSSLError|UnavailableInvalidChannel",
        "conda could not reach a channel.",
        "Set the cluster's `conda_channels` to a mirror that it can reach.",
    ),
    Sign(
        "missing-library",
        r"cannot open shared object file|error while loading shared libraries|version `GLIBC\S* not found"
        r"|undefined symbol: ",
        "A shared library is missing, or of the wrong version.",
        "Load the module that provides it, or add its folder to LD_LIBRARY_PATH.",
    ),
    Sign(
        "missing-python-package",
        r"No module named ",
        "Python could not find a package.",
        "Install it in the job's environment, and check that `conda` or `venv` names that environment.",
    ),
    Sign(
        "command-not-found",
        r": (command )?not found$|: Command not found"
        r"|execve\(\).{0,300}No such file|未找到命令|bad interpreter"
        r"|env: .{1,200}No such file",
        "A command does not exist on the node.",
        "Check its spelling, and set up the module or environment that provides it.",
    ),
    Sign(
        "port-in-use",
        r"[Aa]ddress already in use|EADDRINUSE",
        "A port was taken, probably by another job on the node.",
        "Use a `launcher`, which picks a free port, in place of a fixed one.",
    ),
    Sign(
        "scratch-full",
        r"set-up failed at: stage: too little room",
        "The node's own disk has too little room for `stage`.",
        "Stage less, or set the cluster's `scratch` to a larger disk.",
    ),
    Sign(
        "disk-quota",
        r"Disk quota exceeded|No space left on device|超出磁盘限额|设备上没有空间",
        "The disk or its quota is full.",
        "Delete old checkpoints and caches, or write to a larger file system.",
    ),
    Sign(
        "nccl",
        r"[NR]CCL (error|communicator was aborted)"
        r"|nccl(System|Internal|Remote|UnhandledCuda)Error|ncclInvalidUsage"
        r"|Watchdog caught collective operation timeout|DistNetworkError: The client socket has timed out",
        "The ranks could not talk to each other.",
        "Set NCCL_SOCKET_IFNAME and NCCL_IB_HCA as the site advises; NCCL_DEBUG=INFO tells more.",
    ),
    Sign(
        "setup-failed",
        r"^cardhour: set-up failed at",
        "A step of the job's set-up failed.",
        "Mend the path or the step that the line names.",
    ),
)
_BY_CODE = {sign.code: sign for sign in SIGNS}
_COMPILED = [(re.compile(sign.pattern), sign) for sign in SIGNS]
_BY_CAUSE = {
    Cause.TIMED_OUT: "time-limit",
    Cause.NODE_FAILURE: "node-failure",
    Cause.OUT_OF_MEMORY: "host-out-of-memory",
}
_SET_UP = ("missing-module", "missing-conda-env")
_SURVIVED = re.compile(
    r"[Ww]arn|WARN|\bINFO\b|^W\d{4} |\[W[ \d]|: W |[Rr]etrying|[Ss]kipping|[Ff]alling back|ignored"
)
_EXCEPTION = re.compile(r"^(?:\[\w+\]: ?)?(?:\w+\.)*\w*(?:Error|Exception)\b(?::|$)")
_ECHO = re.compile("ChildFailedError|SignalException|CalledProcessError")  # a launcher passing a failure on
_WORK = re.compile(r"(?i)\b(epoch|step|iter\w*)\b\W{0,3}\d|\bloss\b\W{0,3}\d|\d+%\|")


def diagnose(cause: Cause | None, stdout: str, stderr: str, accelerator: str = "gpu") -> Diagnosis:
    streams = [
        [line[:2000].strip() for line in re.split(r"[\r\n]+", text) if line.strip()]
        for text in (stderr, stdout)
    ]
    if cause in _BY_CAUSE:  # the scheduler knows better than any log
        sign = _BY_CODE[_BY_CAUSE[cause]]
        shown = (line for lines in streams for line in lines if re.search(sign.pattern, line))
        return Diagnosis(
            sign.code, sign.message, next(shown, f"The scheduler reports: {cause}."), sign.advice
        )
    for lines in streams:
        line, found = _first_cause(lines)
        if found:
            if accelerator == "dcu" and re.search(r"NVIDIA driver|No CUDA GPUs|libcuda|libcublas", line):
                found = _BY_CODE["wrong-torch-build"]
            return Diagnosis(found.code, found.message, line, found.advice)
        if line:
            break
    last = streams[0] or streams[1]
    end = last.index(line) + 1 if line in last else len(last)
    evidence = "\n".join(last[max(0, end - 8) : end])[-2000:]
    return Diagnosis(
        UNKNOWN, "The log shows no known cause.", evidence, "Read these lines, then the whole log."
    )


def _first_cause(lines: list[str]) -> tuple[str, Sign | None]:
    """The earliest sign that the job did not get past; or else the exception that ended it."""
    worked = max(
        (index for index, line in enumerate(lines) if _WORK.search(line) and not _sign(line)), default=-1
    )
    ended_by = [
        index for index, line in enumerate(lines) if _EXCEPTION.match(line) and not _ECHO.search(line)
    ]
    # Ranks that outlive a crash, and buffered output, can print work after the exception that ended it all.
    start = ended_by[-1] if ended_by and len(lines) - 40 <= ended_by[-1] < worked else worked + 1
    fatal = [index for index in ended_by if index >= start]
    signs = [
        (index, sign)
        for index in range(start, len(lines))
        if (sign := _sign(lines[index])) and (index in fatal or not _SURVIVED.search(lines[index]))
    ]
    # Other ranks report the loss of the one that failed, so NCCL is the cause only if nothing else is.
    raised = [index for index in fatal if _sign(lines[index]) is not _BY_CODE["nccl"]]
    if raised:  # a program went on to raise its own error, so only its set-up can be an earlier cause
        known = any(index in raised for index, _ in signs)
        signs = [(i, s) for i, s in signs if i >= raised[0] or (known and s.code in _SET_UP)]
    own = [(index, sign) for index, sign in signs if sign.code != "nccl"]
    if raised and not own:
        return lines[raised[0]], None
    return next(((lines[index], sign) for index, sign in own or signs), ("", None))


def _sign(line: str) -> Sign | None:
    return next((sign for pattern, sign in _COMPILED if pattern.search(line)), None)
