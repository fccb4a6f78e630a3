"""Writes made-up nodes and fabrics in the formats that coll-topo reads."""

from collections import Counter
from dataclasses import dataclass, field

FIRST_GUID = 0x0002C90300000000


@dataclass(eq=False)
class Device:
    kind: str  # "S" or "H"
    guid: int
    description: str
    cables: dict = field(default_factory=dict)  # port: (device, its port, rate)


class Fabric:
    """A rail-optimised fat tree. Hosts n1, n2, ... fill one leaf group after another."""

    def __init__(self, pods=2, groups=2, hosts=4, rails=2, spines=2, first_guid=FIRST_GUID):
        self.first_guid = first_guid
        self.devices = {}
        for pod in range(pods):
            for rail in range(rails):
                for spine in range(spines):
                    name = f"spine{pod}-{rail}-{spine}"
                    for group in range(pod * groups, (pod + 1) * groups):
                        self.join(f"leaf{group}-{rail}", name)
                        self.join(f"leaf{group}-{rail}", name)
                    for core in range(2 * groups if pods > 1 else 0):
                        self.join(name, f"core{spine}-{core}-{rail % max(1, pods * rails // 64)}")
        for host in range(pods * groups * hosts):
            for rail in range(rails):
                self.plug(f"n{host + 1} mlx5_{rail}", f"leaf{host // hosts}-{rail}")

    def device(self, kind, name):
        if name not in self.devices:
            description = f"MF0;{name}:MQM8700/U1" if kind == "S" else name
            self.devices[name] = Device(kind, self.first_guid + 16 * len(self.devices), description)
        return self.devices[name]

    def _cable(self, a, b, rate):
        port_a, port_b = (max(end.cables, default=0) + 1 for end in (a, b))
        port_b += a is b
        a.cables[port_a] = (b, port_b, rate)
        b.cables[port_b] = (a, port_a, rate)

    def join(self, switch, other, rate="4xHDR"):
        self._cable(self.device("S", switch), self.device("S", other), rate)

    def plug(self, adapter, switch, rate="4xHDR"):
        self._cable(self.device("H", adapter), self.device("S", switch), rate)

    def cut(self, name, other=None):
        """Pulls one cable of `name`: its first, or the first to `other`."""
        cables = self.devices[name].cables
        port = next(p for p in cables if other is None or cables[p][0] is self.devices[other])
        far, far_port, _ = cables.pop(port)
        del far.cables[far_port]

    def move(self, adapter, switch, rate="4xHDR"):
        self.cut(adapter)
        self.plug(adapter, switch, rate)

    def remove(self, name):
        while self.devices[name].cables:
            self.cut(name)

    def _cabled(self):
        return sorted((d for d in self.devices.values() if d.cables), key=lambda d: d.kind != "S")

    def ibnetdiscover(self):
        def port(device, number):
            return f"[{number}]" + (f"({device.guid + number:x}) " if device.kind == "H" else "")

        lines = ["#", "# Topology file", "#"]
        for device in self._cabled():
            word, key = ("Switch", "switchguid") if device.kind == "S" else ("Ca", "caguid")
            lines += ["", "vendid=0x2c9", "devid=0xd2f0", f"{key}={device.guid:#x}"]
            node = f'"{device.kind}-{device.guid:016x}"'
            lines.append(f'{word}\t{max(device.cables)} {node}\t\t# "{device.description}"')
            lines += [
                f'{port(device, number)}\t"{far.kind}-{far.guid:016x}"{port(far, far_port)}'
                f'\t\t# "{far.description}" lid 0 {rate}'
                for number, (far, far_port, rate) in device.cables.items()
            ]
        return "\n".join(lines) + "\n"

    def ports(self):
        """As ibnetdiscover -p."""

        def end(device, number):
            guid = device.guid + (number if device.kind == "H" else 0)
            return f"{'CA' if device.kind == 'H' else 'SW'} {7:5} {number:2} {guid:#018x}"

        return "".join(
            f"{end(device, number)} {rate.replace('x', 'x ')} - {end(far, far_port)} "
            f"( '{device.description}' - '{far.description}' )\n"
            for device in self._cabled()
            for number, (far, far_port, rate) in device.cables.items()
        )


def hwloc_xml(gpus=(0, 0, 1, 1), nics=(0, 1), down=(), links=()):
    """Two NUMA nodes, each with two cores of two threads and one PCI switch. `gpus` and `nics` give
    each device's NUMA node. GPU i is at bus 0x10 + i, and mlx5_i at 0x50 + i."""
    order = iter(range(1, 10000))

    def tag(kind, body="", **attributes):
        attributes.setdefault("gp_index", next(order))
        text = " ".join(f'{key}="{value}"' for key, value in attributes.items())
        return f'<object type="{kind}" {text}>\n{body}</object>\n'

    def sets(cpus, nodes):
        masks = {"cpuset": hex(cpus), "nodeset": hex(nodes)}
        return masks | {f"complete_{key}": value for key, value in masks.items()}

    def bridge(body, bus):
        address = {"pci_busid": f"0000:{bus:02x}:01.0", "pci_type": "0604 [1000:c030] [0:0] 00"}
        return tag("Bridge", body, bridge_type="1-1", depth=1, bridge_pci="0000:[00-ff]", **address)

    def card(bus, kind, child):
        address = {"pci_busid": f"0000:{bus:02x}:00.0", "pci_type": f"{kind} [0000:0000] 00"}
        return bridge(tag("PCIDev", child, **address), bus)

    def gpu(index):
        name = {"name": f"nvml{index}", "gp_index": 20000 + index}
        return card(0x10 + index, "0302 [10de:2330]", tag("OSDev", osdev_type=1, **name))

    def nic(index):
        facts = f'<info name="Port1State" value="{1 if index in down else 4}"/>\n'
        facts += f'<info name="Port1GID0" value="fe80:0:0:0:0002:c903:0000:{index + 1:04x}"/>\n'
        device = tag("OSDev", facts, name=f"mlx5_{index}", osdev_type=3)
        return card(0x50 + index, "0207 [15b3:1021]", device)

    def package(numa):
        body = tag("NUMANode", os_index=numa, **sets(0x33 << 2 * numa, 1 << numa))
        for core in (2 * numa, 2 * numa + 1):
            threads = (tag("PU", os_index=i, **sets(1 << i, 1 << numa)) for i in (core, core + 4))
            body += tag("Core", "".join(threads), os_index=core, **sets(0x11 << core, 1 << numa))
        cards = [gpu(i) for i, at in enumerate(gpus) if at == numa]
        cards += [nic(i) for i, at in enumerate(nics) if at == numa]
        switch = bridge("".join(cards), 0x80 + numa)
        body += tag("Bridge", switch, bridge_type="0-1", depth=0, bridge_pci="0000:[00-ff]")
        return tag("Package", body, os_index=numa, **sets(0x33 << 2 * numa, 1 << numa))

    def numbers(name, values):
        text = "".join(f"{value} " for value in values)
        return f'<{name} length="{len(text)}">{text}</{name}>\n'

    allowed = {"allowed_cpuset": "0xff", "allowed_nodeset": "0x3"}
    body = tag("Machine", package(0) + package(1), os_index=0, **sets(0xFF, 3), **allowed)
    if links:
        counts, every = Counter(map(frozenset, links)), range(len(gpus))
        body += f'<distances2 type="OSDev" nbobjs="{len(gpus)}" kind="9" name="NVLinkBandwidth"'
        body += ' indexing="gp">\n' + numbers("indexes", (20000 + i for i in every))
        rates = (25000 * counts[frozenset((a, b))] for a in every for b in every)
        body += numbers("u64values", rates) + "</distances2>\n"
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<topology version="2.0">\n{body}</topology>\n'
