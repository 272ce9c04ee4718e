add_languages('cpp', native: false)

# What a workload shows depends on its machine code, so the build type and the sanitizers leave it alone.
workload_options = ['debug=true', 'b_sanitize=none', 'b_coverage=false', 'b_lto=false']
harness = static_library('harness', 'harness.c', override_options: workload_options + ['optimization=2'])

workload_names = [
  'counter_hog', 'crowd', 'demo', 'faulter', 'forbid', 'locks', 'loopback', 'mangled', 'named', 'periodic', 'quarters', 'sleeper',
  'planted', 'split', 'storm', 'switcher',
  'n_chase', 'n_fork_private', 'n_migrate', 'n_next_object', 'n_phases', 'n_pipeline', 'n_rare_write', 'n_readonly', 'n_turns',
  'p_atomic', 'p_clobber', 'p_diffuse', 'p_hidden_writer', 'p_light', 'p_linreg', 'p_map_shared', 'p_mutex',
  'p_indirect_call', 'p_kernel_file', 'p_plain', 'p_role_swap', 'p_spsc', 'p_store_fence', 'p_store_only', 'p_under_lock']
if host_machine.cpu_family() == 'x86_64'
  workload_names += ['n_phantom_store', 'p_jit_code', 'p_rep_stos', 'p_tls']
endif

workloads = []
foreach name : workload_names
  workloads += executable(name, name + '.c', link_with: harness, dependencies: deps['threads'],
    override_options: workload_options + ['optimization=2'])
endforeach
workloads += shared_module('fake_pmu', 'fake_pmu.c', name_prefix: '', c_args: '-U_FORTIFY_SOURCE',
  override_options: workload_options + ['optimization=2'])
workloads += executable('p_linreg_O0', 'p_linreg.c', link_with: harness, dependencies: deps['threads'],
  override_options: workload_options + ['optimization=0'])
foreach name, percent : {'quarters_slower': '25', 'quarters_far_slower': '300'}
  workloads += executable(name, 'quarters.c', c_args: '-DEXTRA_PERCENT=' + percent, link_with: harness,
    dependencies: deps['threads'], override_options: workload_options + ['optimization=2'])
endforeach

# These are built both plain and optimised. No threshold of the timer method was chosen on those named u_.
foreach source : ['n_batches.c', 'p_chosen_member.c', 'p_heap_fields.c', 'u_buckets.c', 'u_refcount.cpp', 'u_spinlocks.c', 'u_stats.cpp', 'u_sums.c']
  foreach level : ['0', '2']
    workloads += executable('@0@_O@1@'.format(source.split('.')[0], level), source, link_with: harness,
      dependencies: deps['threads'], override_options: workload_options + ['optimization=' + level, 'cpp_std=gnu++17'])
  endforeach
endforeach
rustc = find_program('rustc', required: false)
foreach level : rustc.found() ? ['0', '2'] : []
  workloads += custom_target(output: 'u_counters_O' + level, input: 'u_counters.rs', build_by_default: true,
    command: [rustc, '--edition=2021', '-g', '-Copt-level=' + level, '-o', '@OUTPUT@', '@INPUT@'])
endforeach
javac = find_program('javac', required: false)
if javac.found()
  workloads += custom_target(output: 'Volatiles.class', input: 'Volatiles.java', build_by_default: true,
    command: [javac, '-d', '@OUTDIR@', '@INPUT@'])
endif

# The benchmark compiles these. They are listed here so that the linter knows their flags.
foreach source : [
  'b_accounts.c', 'b_arena.c', 'b_codec.cpp', 'b_filter.c', 'b_gain.c', 'b_inventory.cpp', 'b_labels.c', 'b_meters.c',
  'b_moments.cpp', 'b_particles.c', 'b_pool.c', 'b_requests.c', 'b_route.cpp', 'b_shards.c', 'b_turns.c',
  'b_windows.c']
  executable(source.split('.')[0], 'blind' / source, link_with: harness, dependencies: deps['threads'],
    override_options: 'cpp_std=gnu++17', build_by_default: false)
endforeach
