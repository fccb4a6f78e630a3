<!-- Two GPUs -- and their NICs -->
<system version="1">
  <cpu numaid="0" affinity="00000000,0000000f">
    <pci busid="0000:10:00.0" class="0x060400">
      <pci busid="0000:11:00.0" class="0x030200">
        <gpu dev="0"><nvlink target="fffffff:ff:ff.0" count="18" tclass="0x068000"/></gpu>
      </pci>
      <pci busid="0000:12:00.0" class="0x020700">
        <nic><net name="mlx5_1" speed="400000" port="1" gdr="1"/></nic>
      </pci>
    </pci>
  </cpu>
  <cpu numaid="1" affinity="00000000,000000f0">
    <pci busid="0000:91:00.0" class="0x030200">
      <gpu dev="1">
        <nvlink target="fffffff:ff:ff.0" count="18" tclass="0x068000"/>
        <xgmi target="0000:11:00.0" count="1" tclass="0x030200"/>
      </gpu>
    </pci>
    <pci busid="0000:92:00.0" class="0x020700"/>
    <nic><net name="eth0" speed="10000" gdr="0"/></nic>
  </cpu>
</system>
