# rpmbuild -tb coll-topo-VERSION.tar.gz [--with cuda]
%bcond_with cuda

Name:           coll-topo
Version:        0.1.0
Release:        1%{?dist}
Summary:        Topology-aware rank placement and collectives for Slurm
License:        MIT AND GPL-2.0-or-later
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc make pkgconfig
BuildRequires:  expat-devel hwloc-devel jansson-devel libfabric-devel libyaml-devel rdma-core-devel slurm-devel
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}

%description
"srun --coll-topo" orders a job's ranks for their rings and rails, and gives
MPI programs hierarchical collectives that match that order.

This package has the Slurm plugin, the coll-topo command and the MPI adapter.
The plugin stays off until it is linked into Slurm's plugstack.conf.d.

%package libs
Summary:        Topology-aware collective communication library
License:        MIT
Recommends:     libibverbs
Suggests:       libfabric

%description libs
Hierarchical collectives over shared memory, TCP and RDMA, shaped by where
the ranks sit in the cluster.

%package devel
Summary:        The header and the pkg-config file of libcolltopo
License:        MIT
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}

%description devel
What a C program needs to build against libcolltopo.

%prep
%setup -q

%build
%configure --with-slurm --with-verbs --with-libfabric --docdir=%{_docdir}/%{name} \
    %{?with_cuda:--with-cuda}%{!?with_cuda:--without-cuda}
%make_build

%install
%make_install
find %{buildroot} -name '*.la' -delete

%files
%doc %{_docdir}/%{name}
%{_bindir}/coll-topo
%{_libdir}/libcolltopo-mpi.so
%{_libdir}/libnccl-profiler-colltopo.so
%{_libdir}/slurm/spank_coll_topo.so
%{_prefix}/lib/systemd/system/coll-topo-discover.*
%{_datadir}/bash-completion/completions/coll-topo
%{_datadir}/coll-topo
%{_mandir}/man1/coll-topo.1*
%{_mandir}/man8/spank_coll_topo.8*

%files libs
%license LICENSE
%{_libdir}/libcolltopo.so.*

%files devel
%{_includedir}/colltopo.h
%{_libdir}/libcolltopo.so
%{_libdir}/pkgconfig/colltopo.pc
%{_mandir}/man3/colltopo.3*
