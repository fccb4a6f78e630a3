"""Two virtual machines, n1 and n2, joined by a management link and two Soft-RoCE rails.

They see this machine's files read-only, and reach nothing but each other.
"""

import itertools
import os
import subprocess
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
LINKS = ("mgmt", "rail0", "rail1")
QUICK_BOOT = "mitigations=off cryptomgr.notests rodata=off noreplace-smp no_timer_check"


def await_true(condition, timeout, describe):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"timed out after {timeout} s: {describe()}"
        time.sleep(0.05)


def read(path):
    return path.read_text(errors="replace") if path.exists() else ""


class Job:
    """A shell script that runs in a guest."""

    def __init__(self, guest, stem):
        self.guest = guest
        self.stem = stem

    @property
    def output(self):
        return read(self.stem.with_suffix(".out"))

    def await_output(self, text, timeout=120):
        await_true(lambda: text in self.output or self.ended, timeout, lambda: self.output)
        assert text in self.output

    @property
    def ended(self):
        return read(self.stem.with_suffix(".status")).endswith("\n")

    def wait(self, timeout=240):
        await_true(lambda: self.ended, timeout, lambda: self.output)
        return int(read(self.stem.with_suffix(".status")))

    def signal(self, name):
        self.guest.run(f"kill -{name} $(cat {self.stem}.pid) || true")

    def kill(self):
        if not self.ended:
            self.signal("KILL")
            self.wait()

    def check(self, timeout=240):
        assert self.wait(timeout) == 0, self.output
        return self.output


class Guest:
    def __init__(self, number, image, scratch, cpus):
        self.name = f"n{number}"
        self.scratch = scratch
        self.jobs = itertools.count()
        self.console = scratch / f"{self.name}.console"
        share = "local,security_model=none,multidevs=remap"
        boot = f"console=ttyS0 quiet panic=-1 {QUICK_BOOT} guest={number} scratch={scratch}"
        command = [
            *("setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64"),
            *("-accel", "tcg,thread=multi", "-cpu", "max", "-smp", str(cpus), "-m", "768"),
            *("-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot"),
            *("-kernel", image / "kernel", "-initrd", image / "initrd", "-append", boot),
            *("-virtfs", f"{share},mount_tag=host,path=/,readonly=on"),
            *("-virtfs", f"{share},mount_tag=scratch,path={scratch}"),
        ]
        for index, link in enumerate(LINKS):
            end = f"server={'on' if number == 1 else 'off'},addr.type=unix"
            command += ["-netdev", f"stream,id={link},{end},addr.path={scratch / link}"]
            mac = f"52:54:00:00:0{index}:0{number}"
            command += ["-device", f"virtio-net-pci,netdev={link},mac={mac},romfile="]
        with self.console.open("w") as console:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=console, stderr=console, bufsize=0
            )

    def await_file(self, name):
        await_true((self.scratch / name).exists, 300, lambda: read(self.console))

    def start(self, script):
        stem = self.scratch / f"{self.name}-{next(self.jobs)}"
        stem.with_suffix(".sh").write_text(f"echo $$ >{stem}.pid\n{script}\n")
        self.process.stdin.write(f"{stem.name}\n".encode())
        return Job(self, stem)

    def run(self, script, timeout=240):
        return self.start(script).check(timeout)

    def packets_sent(self):
        """By Soft-RoCE, on each rail."""
        counters = "/sys/class/infiniband/rxe?/ports/1/hw_counters/sent_pkts"
        return [int(count) for count in self.run(f"cat {counters}").split()]


class Guests:
    def __init__(self, cpus=1):
        self.cpus = cpus
        self.all = []

    def __enter__(self):
        image = Path(os.environ["CT_CACHE"]) / "soft-roce"
        subprocess.run([HERE / "make-image", image], check=True)
        self.folder = tempfile.TemporaryDirectory(prefix="coll-topo-guests-")
        self.scratch = Path(self.folder.name)
        try:
            for number in (1, 2):
                self.all.append(Guest(number, image, self.scratch, self.cpus))
                self.all[0].await_file(LINKS[-1])
            for guest in self.all:
                guest.await_file(f"{guest.name}.up")
        except BaseException:
            self.__exit__()
            raise
        self.n1, self.n2 = self.all
        return self

    def __exit__(self, *_):
        for guest in self.all:
            guest.process.kill()
            guest.process.wait()
        self.folder.cleanup()
