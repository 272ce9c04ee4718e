project('ringside', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.63',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DRINGSIDE_VERSION="@0@"'.format(meson.project_version()),
  '-Wno-missing-field-initializers', language: 'c')

# The API is that of Debian 12's GLib: nothing newer may be used, and what a newer one deprecates is no warning.
add_project_arguments('-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74', '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74',
  language: 'c')

# For the product; tests and workloads make do with -Wall -Wextra.
strict = cc.get_supported_arguments(
  '-Wconversion', '-Wshadow', '-Wformat=2', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla', '-Wundef',
  '-Wwrite-strings', '-Wpointer-arith', '-Wimplicit-fallthrough', '-Wdouble-promotion', '-Wlogical-op',
  '-Wduplicated-cond', '-fstack-protector-strong')

# The times and counts in a hostile file may be anything, so their sums must wrap. Unit tests still have UBSan show
# where honest ones overflow.
if get_option('b_sanitize') == 'none' or get_option('fuzz')
  strict += '-fwrapv'
endif

portable = get_option('portable')
linking = portable ? {'static': true} : {}
if portable
  add_project_arguments('-DRINGSIDE_STATIC', '-DZYDIS_STATIC_BUILD', '-DZYCORE_STATIC_BUILD', language: 'c')
  add_project_link_arguments('-static-pie', language: 'c')
endif

deps = {}
foreach name : ['glib-2.0', 'json-c', 'libzstd', 'libxxhash', 'libelf', 'libdw', 'libbpf', 'inih',
                'liblzma', 'libprotobuf-c', 'zlib', 'threads']
  deps += {name: dependency(name, include_type: 'system', kwargs: linking)}
endforeach
deps += {'m': cc.find_library('m')}
foreach name : ['pfm', 'iberty', 'Zydis']
  deps += {name: cc.find_library(name, dirs: get_option('library_dirs'), kwargs: linking)}
endforeach

# Debian keeps demangle.h in a folder of its own, and Fedora does not.
add_project_arguments('-idirafter', meson.get_external_property('sys_root', '') + '/usr/include/libiberty', language: 'c')

# Every program links GLib, and so gets these wrappers with it.
if get_option('tests')
  tsan_glib = static_library('tsan-glib', 'tests/slow/tsan_glib.c', dependencies: deps['glib-2.0'],
    build_by_default: false, override_options: ['b_sanitize=none'])
endif
if get_option('tests') and get_option('b_sanitize') == 'thread'
  wraps = []
  foreach name : ['mutex_lock', 'mutex_unlock', 'rw_lock_reader_lock', 'rw_lock_reader_unlock', 'rw_lock_writer_lock',
                  'rw_lock_writer_unlock', 'cond_wait', 'cond_wait_until', 'async_queue_push', 'async_queue_timeout_pop',
                  'async_queue_pop', 'async_queue_try_pop', 'rec_mutex_lock', 'rec_mutex_unlock',
                  'intern_string', 'thread_pool_new', 'thread_pool_push', 'thread_pool_free']
    wraps += '-Wl,--wrap=g_' + name
  endforeach
  deps += {'glib-2.0': declare_dependency(dependencies: deps['glib-2.0'], link_with: tsan_glib, link_args: wraps)}
endif

root_include = include_directories('.')
public_include = include_directories('include')
install_headers('include/ringside.h')

subdir('lib')
subdir('bpf')
subdir('daemon')
subdir('cli')
subdir('packaging')
if get_option('tests')
  subdir('tests')
endif
