- topology: loops
  ring:
    rings:
      - ring: a
        nodes: n[1,3,2,4]
- topology: grids
  torus3d:
    toruses:
      - name: whole
        dims: {x: 2, y: 2, z: 2}
        nodes: n[5-12]
      - name: partly
        dims: {x: 4, y: 2, z: 1}
        regions:
          - anchor: {x: 2, y: 0, z: 0}
            dims: {x: 2, y: 2, z: 1}
            nodes: n[13-16]
