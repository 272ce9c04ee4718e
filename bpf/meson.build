clang = find_program('clang')
bpftool = find_program(run_command('find-bpftool', check: true).stdout().strip())

# clang's BPF target does not know where the host keeps <asm/types.h>.
sysroot = meson.get_external_property('sys_root', '')
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
bpf_flags = ['-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall', '-Wextra', '-Wno-unused-parameter',
             '--sysroot=' + sysroot, '-idirafter', sysroot + '/usr/include' / multiarch,
             '-D__TARGET_ARCH_' + (host_machine.cpu_family() == 'x86_64' ? 'x86' : 'arm64')]
bpf_flags += get_option('werror') ? ['-Werror'] : []

skeletons = []
foreach name : ['sched', 'counters', 'idle_pause', 'kernel_text', 'totals', 'python', 'disk']
  object = custom_target(input: name + '.bpf.c', output: name + '.bpf.o', depfile: name + '.bpf.d',
    command: [clang, bpf_flags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  skeletons += custom_target(input: object, output: name + '.skel.h', capture: true,
    command: [bpftool, 'gen', 'skeleton', '@INPUT@'])
endforeach

bpf_dep = declare_dependency(sources: skeletons, dependencies: deps['libbpf'],
  include_directories: include_directories('.', is_system: true))
