# packaging/rpm/build fills in the version. The commands are plain ones, so that any distribution's rpmbuild can run them.
Name:           ringside
Version:        %{ringside_version}
Release:        1%{?dist}
Summary:        Flight recorder for Linux benchmark hosts
License:        MIT
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  binutils-devel bpftool clang gcc libpfm-devel lowdown meson protobuf-c-compiler zydis-devel
BuildRequires:  pkgconfig(glib-2.0) >= 2.74
BuildRequires:  pkgconfig(inih) pkgconfig(json-c) pkgconfig(libbpf) pkgconfig(libdw) pkgconfig(libelf)
BuildRequires:  pkgconfig(liblzma) pkgconfig(libprotobuf-c) pkgconfig(libxxhash) pkgconfig(libzstd) pkgconfig(zlib)
Recommends:     libpfm
Suggests:       curl elfutils-debuginfod-client openssh-clients

%description
The ringsided service records CPU samples, every context switch and contended
cache lines on every core, into ring buffers on disk under a fixed budget. The
ringside command says what ran, what waited and which cache lines bounced.

%prep
%setup -q

%build
meson setup --prefix %{_prefix} --sysconfdir /etc -Dtests=false build
ninja -C build

%install
meson install -C build --no-rebuild --destdir %{buildroot}
install -D -m 644 LICENSE %{buildroot}%{_datadir}/licenses/ringside/LICENSE

%post
systemd-sysusers ringside.conf || :
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    if [ "$1" = 1 ]; then systemctl preset ringsided.service; else systemctl try-restart ringsided.service; fi || :
fi

%preun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
    systemctl disable --now ringsided.service ringside-prometheus.timer ringside-push.timer || :
    systemctl stop 'ringside-collect@*' || :
fi

%files
%license %{_datadir}/licenses/ringside
%doc %{_datadir}/doc/ringside
%dir /etc/ringside
%config(noreplace) /etc/ringside/ringsided.conf
%{_bindir}/ringside*
%{_includedir}/ringside.h
%{_prefix}/lib/systemd/system/ringside*
%{_prefix}/lib/sysusers.d/ringside.conf
%{_datadir}/bash-completion/completions/ringside*
%{_datadir}/ringside
%{_datadir}/zsh/site-functions/_ringside
%{_mandir}/man?/ringside*
