project('sonde', 'c', version: '0.1.0', license: 'MIT', meson_version: '>= 0.63',
        default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized',
                          'b_staticpic=false'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', language: 'c')
list_files = find_program('scripts/list-files')

deps = [
  dependency('threads'),
  dependency('libelf'),
  dependency('libdw'),
  dependency('libbpf'),
  dependency('libzstd'),
  dependency('zlib'),
  dependency('liblzma'),
  dependency('libxxhash').partial_dependency(compile_args: true),
  cc.find_library('iberty'),
  cc.find_library('m'),
]

optional = {
  'OPENCSD': cc.find_library('opencsd_c_api', required: get_option('opencsd')),
  'LIBIPT': cc.find_library('ipt', required: get_option('libipt')),
  'NCURSES': dependency('ncursesw', required: get_option('ncurses'), include_type: 'system'),
  'CAPSTONE': dependency('capstone', required: get_option('capstone'), include_type: 'system'),
}

config = configuration_data()
config.set_quoted('SONDE_VERSION', meson.project_version())
foreach name, dep : optional
  config.set10('HAVE_' + name, dep.found())
  deps += dep
endforeach

subdir('src')

sonde = executable('sonde', cli_sources, c_args: strict_warnings, dependencies: libsonde_dep,
                   link_args: '-Wl,-Map=sonde.map', install: true)

subdir('packaging')
subdir('tests')
