"""libcolltopo, as colltopo.h declares it. ctypes releases the GIL around every call."""

import ctypes
import enum
from ctypes import POINTER, c_char_p, c_double, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path

import torch.distributed as dist

ERROR_ARGUMENT = 1
CUDA_MEMORY = 1


class Type(enum.IntEnum):
    INT8 = 0
    UINT8 = 1
    INT16 = 2
    UINT16 = 3
    INT32 = 4
    UINT32 = 5
    INT64 = 6
    UINT64 = 7
    FLOAT16 = 8
    BFLOAT16 = 9
    FLOAT32 = 10
    FLOAT64 = 11


class Op(enum.IntEnum):
    SUM = 0
    SCALED_SUM = 1
    PRODUCT = 2
    MIN = 3
    MAX = 4
    AVERAGE = 5
    AND = 6
    OR = 7
    XOR = 8


AllgatherFunction = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p, c_size_t)


class Options(ctypes.Structure):
    _fields_ = (
        ("request", POINTER(c_void_p)),
        ("scale", c_double),
        ("memory", c_int),
        ("stream", c_void_p),
        ("reserved", c_void_p * 4),
    )


class Message(ctypes.Structure):
    _fields_ = (
        ("buffer", c_void_p),
        ("count", c_size_t),
        ("type", c_int),
        ("peer", c_int),
        ("sending", c_int),
    )


class GroupConfig(ctypes.Structure):
    _fields_ = (
        ("rank", c_int),
        ("size", c_int),
        ("allgather", AllgatherFunction),
        ("idle", c_void_p),
        ("context", c_void_p),
        ("flags", c_uint),
        ("deadline", c_double),
        ("reserved", c_void_p * 3),
    )


class CollectiveError(dist.DistBackendError):
    """An operation failed. `failed_rank` is the rank in the group that caused it, if one did."""

    def __init__(self, text: str, failed_rank: int | None = None) -> None:
        super().__init__(text)
        self.failed_rank = failed_rank


def _load() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(Path(__file__).with_name("libcolltopo.so")))
    kinds = {"p": c_void_p, "n": c_size_t, "d": c_double, "i": c_int, "s": c_char_p, "-": None}
    signatures = {  # result, then arguments
        "group_join": "ip",
        "group_split": "ipiip",
        "group_create": "ipp",
        "group_shrink": "ipp",
        "group_abort": "-ps",
        "group_set_deadline": "ipd",
        "group_destroy": "-p",
        "group_rank": "ip",
        "group_size": "ip",
        "group_failed_rank": "ip",
        "allreduce": "ipppniip",
        "reduce": "ipppniiip",
        "broadcast": "ippniip",
        "barrier": "ipp",
        "reduce_scatter": "ipppniip",
        "reduce_scatterv": "ippppiip",
        "allgather": "ipppnip",
        "gather": "ipppniip",
        "scatter": "ipppniip",
        "alltoall": "ipppnip",
        "alltoallv": "ipppppppip",
        "send": "ippniip",
        "recv": "ippniip",
        "batch": "ippnp",
        "wait": "ip",
        "last_error": "s",
        "version": "s",
    }
    for name, signature in signatures.items():
        function = getattr(loaded, f"ct_{name}")
        function.restype = kinds[signature[0]]
        function.argtypes = [kinds[letter] for letter in signature[1:]]
    return loaded


library = _load()


def last_error(status: int, group: int | None) -> Exception:
    """The exception for this thread's last failed call."""
    text = "coll-topo: " + library.ct_last_error().decode(errors="replace")
    if status == ERROR_ARGUMENT:
        return ValueError(text)
    rank = library.ct_group_failed_rank(group) if group else -1
    return CollectiveError(text, rank if rank >= 0 else None)


def sizes(numbers: list[int]) -> "ctypes.Array[c_size_t]":
    return (c_size_t * len(numbers))(*numbers)
