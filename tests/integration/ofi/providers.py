"""The variables that choose each provider. As a program, it prints one software provider a line."""

import os
from pathlib import Path

CACHE = Path(os.environ.get("CT_CACHE", Path.home() / ".cache/coll-topo-tests"))
BUILD = Path(os.environ.get("CT_BUILD", Path(__file__).parents[3] / "build/default"))
NEWER = CACHE / "libfabric2/lib"
STANDIN = BUILD / "tests/support/ofi/.libs"
INSTALLED = next(Path("/usr/lib").glob("*/libfabric.so.1"))

# In 1.17, tcp has reliable datagrams only under rxm. Its later self is called net there.
SOFTWARE = {
    f"1.17-{name}": {"FI_PROVIDER": name} for name in ("net", "tcp;ofi_rxm", "udp;ofi_rxd", "shm")
}
if NEWER.with_name("requirements").exists():
    SOFTWARE |= {
        f"2-{name}": {"FI_PROVIDER": name, "LD_LIBRARY_PATH": str(NEWER)}
        for name in ("tcp", "tcp;ofi_rxm", "udp;ofi_rxd", "shm")
    }
TCP = SOFTWARE.get("2-tcp", SOFTWARE["1.17-net"])


def strict(mode):
    return {
        "STRICT_OFI": mode,
        "STRICT_OFI_LIBRARY": str(INSTALLED),
        "LD_LIBRARY_PATH": str(STANDIN),
        "SLINGSHOT_VNIS": "1024",
        "COLL_TOPO_NICS": "lo,cxi*,rdmap*",
    }


STRICT = {mode: strict(mode) for mode in ("efa", "cxi", "cxi-local")}

if __name__ == "__main__":
    for variables in SOFTWARE.values():
        print(*(f"{name}={value}" for name, value in variables.items()))
