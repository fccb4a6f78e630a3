---
- topology: old
  tree:
    switches:
      - switch: only
        nodes: n[1-9]
- topology: cables
  cluster_default: true
  tree:
    switches:
      - switch: top
        children: l[1-2]
      - switch: l1
        nodes: n[1,3]
      - switch: l2
        nodes: n[2,4]
- topology: racks
  block:
    block_sizes: [2, 4]
    blocks:
      - block: r1
        nodes: n[1-2]
      - block: r2
        nodes: n[3-4]
