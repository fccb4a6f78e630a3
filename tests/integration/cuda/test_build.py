"""What the build holds, what happens without CUDA, and that the stand-in driver is strict."""

import ctypes
import os
import re
import signal
import struct
import subprocess
import sys
from pathlib import Path

import pytest

BUILT = Path(os.environ["CUDA_BUILD"])
LIBRARY = Path(os.environ["CT_PREFIX"]) / "lib/libcolltopo.so.0"
UNSUPPORTED = 7

ALLREDUCE = """
import ctypes, struct, sys
library = ctypes.CDLL(sys.argv[1])
library.ct_last_error.restype = ctypes.c_char_p
group, data = ctypes.c_void_p(), ctypes.create_string_buffer(4)
assert library.ct_group_join(ctypes.byref(group)) == 0
for memory in 0, 1:
    options = struct.pack("Pdi5P", 0, 0, memory, 0, 0, 0, 0, 0)
    print(library.ct_allreduce(group, data, data, ctypes.c_size_t(1), 4, 0, options))
print(library.ct_last_error().decode())
library.ct_group_destroy(group)
"""

ON_STANDIN = """
import ctypes, signal, sys
from ctypes import byref, c_size_t, c_void_p
cuda = ctypes.CDLL(sys.argv[1])
context, device, pinned = c_void_p(), c_void_p(), c_void_p()
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == cuda.cuMemAlloc_v2(byref(device), c_size_t(64)) == 0
assert cuda.cuMemHostAlloc(byref(pinned), c_size_t(64), 0) == 0
"""

STREAM = "cuda.cuStreamCreate(byref(stream := c_void_p()), 1)"
CAPTURING = f"{STREAM}; cuda.cuStreamBeginCapture_v2(stream, 0)"
PARKED = f"{STREAM}; cuda.cuStreamWaitValue32_v2(stream, pinned, 0x5b5b5b5b, 0); signal.alarm(1)"


def python(program, argument, **environment):
    command = [sys.executable, "-c", program, argument]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=60
    )


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def expect_unsupported(library, cause):
    host, device, message = python(ALLREDUCE, library).stdout.splitlines()
    assert (int(host), int(device)) == (0, UNSUPPORTED)
    assert cause in message


def has_driver():
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


def test_the_library_needs_nothing_of_cuda_to_load():
    needed = re.findall(r"NEEDED.*\[(.*)\]", output_of("readelf", "-d", LIBRARY))
    assert needed
    assert not [name for name in needed if re.match(r"libcu|libnv", name)]


@pytest.mark.skipif(has_driver(), reason="this machine has a driver")
def test_without_a_driver():
    expect_unsupported(LIBRARY, "no CUDA driver")


def test_without_the_toolkit():
    expect_unsupported(BUILT / "without-toolkit/libcolltopo.so.0", "without the CUDA toolkit")


def test_each_driver_function_is_one_of_nvidias():
    nvcc = Path(output_of("sh", "-c", "command -v nvcc").strip()).resolve()
    stub = next(nvcc.parent.parent.glob("lib*/**/stubs/libcuda.so"))
    offered = set(re.findall(r"\bcu[A-Z]\w+", output_of("nm", "-D", "--defined-only", stub)))
    wanted = set(re.findall(r"^cu[A-Z]\w+$", output_of("strings", LIBRARY), re.MULTILINE))
    assert "cuMemHostRegister_v2" in wanted
    assert wanted <= offered


def test_the_kernels_are_built_for_each_architecture():
    """A fatbin is a header and then entries, each with its kind, its sizes and its architecture."""
    image = Path(os.environ["FATBIN"]).read_bytes()
    assert image in LIBRARY.read_bytes()
    at, machine_code = struct.unpack_from("<H", image, 6)[0], set()
    while at < len(image):
        kind, header, payload, architecture = struct.unpack_from("<HxxIQ12xI", image, at)
        if kind == 2:
            machine_code.add(architecture)
        at += header + payload
    offered = {int(code[3:]) for code in output_of("nvcc", "--list-gpu-code").split()}
    assert machine_code == {80, 90, 100} & offered


@pytest.mark.parametrize(
    ("misuse", "end"),
    [
        ("ctypes.string_at(device, 1)", signal.SIGSEGV),
        ("cuda.cuMemcpyAsync(device, pinned, c_size_t(65), None)", signal.SIGABRT),
        ("cuda.cuMemcpyAsync(device, b'pageable', c_size_t(8), None)", signal.SIGABRT),
        ("cuda.cuMemFree_v2(device); cuda.cuMemFree_v2(device)", signal.SIGABRT),
        (f"{CAPTURING}; cuda.cuMemAlloc_v2(byref(device), c_size_t(64))", signal.SIGABRT),
        (f"{PARKED}; cuda.cuMemAlloc_v2(byref(device), c_size_t(64))", signal.SIGALRM),
        ("cuda.cuMemcpyAsync(device, pinned, c_size_t(64), None)", 0),
    ],
)
def test_the_standin_punishes_misuse(misuse, end):
    ending = "" if "stream" in misuse else "cuda.cuCtxSynchronize()"
    program = f"{ON_STANDIN}{misuse}\n{ending}"
    assert python(program, BUILT / "driver/libcuda.so.1").returncode == -end
