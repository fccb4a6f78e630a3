<?xml version="1.0" encoding="UTF-8"?>
<topology version="2.0">
<object type="Machine" os_index="0" cpuset="0xff" nodeset="0x3" complete_cpuset="0xff" complete_nodeset="0x3" allowed_cpuset="0xff" allowed_nodeset="0x3" gp_index="39">
<object type="Package" os_index="0" cpuset="0x33" nodeset="0x1" complete_cpuset="0x33" complete_nodeset="0x1" gp_index="19">
<object type="NUMANode" os_index="0" cpuset="0x33" nodeset="0x1" complete_cpuset="0x33" complete_nodeset="0x1" gp_index="1">
</object>
<object type="Core" os_index="0" cpuset="0x11" nodeset="0x1" complete_cpuset="0x11" complete_nodeset="0x1" gp_index="4">
<object type="PU" os_index="0" cpuset="0x1" nodeset="0x1" complete_cpuset="0x1" complete_nodeset="0x1" gp_index="2">
</object>
<object type="PU" os_index="4" cpuset="0x10" nodeset="0x1" complete_cpuset="0x10" complete_nodeset="0x1" gp_index="3">
</object>
</object>
<object type="Core" os_index="1" cpuset="0x22" nodeset="0x1" complete_cpuset="0x22" complete_nodeset="0x1" gp_index="7">
<object type="PU" os_index="1" cpuset="0x2" nodeset="0x1" complete_cpuset="0x2" complete_nodeset="0x1" gp_index="5">
</object>
<object type="PU" os_index="5" cpuset="0x20" nodeset="0x1" complete_cpuset="0x20" complete_nodeset="0x1" gp_index="6">
</object>
</object>
<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[00-ff]" gp_index="18">
<object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[00-ff]" pci_busid="0000:80:01.0" pci_type="0604 [1000:c030] [0:0] 00" gp_index="17">
<object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[00-ff]" pci_busid="0000:10:01.0" pci_type="0604 [1000:c030] [0:0] 00" gp_index="10">
<object type="PCIDev" pci_busid="0000:10:00.0" pci_type="0302 [10de:2330] [0000:0000] 00" gp_index="9">
<object type="OSDev" osdev_type="1" name="nvml0" gp_index="20000">
</object>
</object>
</object>
<object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[00-ff]" pci_busid="0000:11:01.0" pci_type="0604 [1000:c030] [0:0] 00" gp_index="13">
<object type="PCIDev" pci_busid="0000:11:00.0" pci_type="0302 [10de:2330] [0000:0000] 00" gp_index="12">
<object type="OSDev" osdev_type="1" name="nvml1" gp_index="20001">
</object>
</object>
</object>
<object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[00-ff]" pci_busid="0000:50:01.0" pci_type="0604 [1000:c030] [0:0] 00" gp_index="16">
<object type="PCIDev" pci_busid="0000:50:00.0" pci_type="0207 [15b3:1021] [0000:0000] 00" gp_index="15">
<object type="OSDev" name="mlx5_0" osdev_type="3" gp_index="14">
<info name="Port1State" value="4"/>
<info name="Port1GID0" value="fe80:0:0:0:0002:c903:0000:0001"/>
</object>
</object>
</object>
</object>
</object>
</object>
<object type="Package" os_index="1" cpuset="0xcc" nodeset="0x2" complete_cpuset="0xcc" complete_nodeset="0x2" gp_index="38">
<object type="NUMANode" os_index="1" cpuset="0xcc" nodeset="0x2" complete_cpuset="0xcc" complete_nodeset="0x2" gp_index="20">
</object>
<object type="Core" os_index="2" cpuset="0x44" nodeset="0x2" complete_cpuset="0x44" complete_nodeset="0x2" gp_index="23">
<object type="PU" os_index="2" cpuset="0x4" nodeset="0x2" complete_cpuset="0x4" complete_nodeset="0x2" gp_index="21">
</object>
<object type="PU" os_index="6" cpuset="0x40" nodeset="0x2" complete_cpuset="0x40" complete_nodeset="0x2" gp_index="22">
</object>
</object>
<object type="Core" os_index="3" cpuset="0x88" nodeset="0x2" complete_cpuset="0x88" complete_nodeset="0x2" gp_index="26">
<object type="PU" os_index="3" cpuset="0x8" nodeset="0x2" complete_cpuset="0x8" complete_nodeset="0x2" gp_index="24">
</object>
<object type="PU" os_index="7" cpuset="0x80" nodeset="0x2" complete_cpuset="0x80" complete_nodeset="0x2" gp_index="25">
</object>
</object>
<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[00-ff]" gp_index="37">
<object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[00-ff]" pci_busid="0000:81:01.0" pci_type="0604 [1000:c030] [0:0] 00" gp_index="36">
<object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[00-ff]" pci_busid="0000:12:01.0" pci_type="0604 [1000:c030] [0:0] 00" gp_index="29">
<object type="PCIDev" pci_busid="0000:12:00.0" pci_type="0302 [10de:2330] [0000:0000] 00" gp_index="28">
<object type="OSDev" osdev_type="1" name="nvml2" gp_index="20002">
</object>
</object>
</object>
<object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[00-ff]" pci_busid="0000:13:01.0" pci_type="0604 [1000:c030] [0:0] 00" gp_index="32">
<object type="PCIDev" pci_busid="0000:13:00.0" pci_type="0302 [10de:2330] [0000:0000] 00" gp_index="31">
<object type="OSDev" osdev_type="1" name="nvml3" gp_index="20003">
</object>
</object>
</object>
<object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[00-ff]" pci_busid="0000:51:01.0" pci_type="0604 [1000:c030] [0:0] 00" gp_index="35">
<object type="PCIDev" pci_busid="0000:51:00.0" pci_type="0207 [15b3:1021] [0000:0000] 00" gp_index="34">
<object type="OSDev" name="mlx5_1" osdev_type="3" gp_index="33">
<info name="Port1State" value="4"/>
<info name="Port1GID0" value="fe80:0:0:0:0002:c903:0000:0002"/>
</object>
</object>
</object>
</object>
</object>
</object>
</object>
<distances2 type="OSDev" nbobjs="4" kind="9" name="NVLinkBandwidth" indexing="gp">
<indexes length="24">20000 20001 20002 20003 </indexes>
<u64values length="48">0 50000 0 0 50000 0 0 0 0 0 0 25000 0 0 25000 0 </u64values>
</distances2>
</topology>
