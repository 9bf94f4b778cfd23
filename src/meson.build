strict_warnings = cc.get_supported_arguments(
  '-Wconversion', '-Wno-sign-conversion', '-Wshadow', '-Wstrict-prototypes',
  '-Wmissing-prototypes', '-Wformat=2', '-Wno-format-nonliteral', '-Wundef', '-Wvla',
  '-Wwrite-strings', '-Wpointer-arith', '-Wimplicit-fallthrough', '-Wdouble-promotion',
)

library_sources = []
cli_sources = []
bpf_sources = []
commands = []
languages = []
foreach path : run_command(list_files, '.', '*.c', check: true).stdout().split()
  if path.endswith('.bpf.c')
    bpf_sources += path
  elif path.startswith('cli/')
    cli_sources += files(path)
  else
    library_sources += files(path)
  endif
  if path.startswith('cli/cmd_')
    commands += 'X(@0@)'.format(path.substring(8, -2))
  elif path.startswith('language/') and path.endswith('/provider.c')
    languages += 'X(@0@)'.format(path.split('/')[1])
  endif
endforeach

# src/cli/cmd_NAME.c is the command NAME, and src/language/NAME/provider.c a language.
config.set('SONDE_COMMANDS(X)', ' '.join(commands))
config.set('SONDE_LANGUAGES(X)', ' '.join(languages))
configure_file(output: 'config.h', configuration: config)

# Pages, styles and scripts are compiled in, so that the program needs nothing beside it.
embed = find_program('../scripts/embed')
foreach path : run_command(list_files, '.', '*/assets/*', check: true).stdout().split()
  name = 'asset_' + path.split('/assets/')[1].underscorify()
  library_sources += custom_target(name, input: path, output: name + '.c', capture: true,
                                   command: [embed, name, '@INPUT@'])
endforeach

# So are the BPF programs: linked into one object, which a generated header holds.
compile_bpf = find_program('../scripts/compile-bpf')
bpftool = find_program('bpftool', '/usr/sbin/bpftool', native: true)
bpf_objects = []
foreach path : bpf_sources
  bpf_objects += custom_target(input: path, output: '@BASENAME@.o', depfile: '@BASENAME@.d',
                               command: [compile_bpf, get_option('werror') ? ['-Werror'] : [],
                                         '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@'])
endforeach
bpf_object = custom_target(input: bpf_objects, output: 'sonde.bpf.o',
                           command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'])
skeleton = custom_target(input: bpf_object, output: 'sonde.skel.h', capture: true,
                         command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', 'sonde_bpf'])

src_include = include_directories('.')
libsonde = static_library('sonde', library_sources, skeleton, c_args: strict_warnings,
                          include_directories: src_include, dependencies: deps)
libsonde_dep = declare_dependency(link_with: libsonde, include_directories: src_include,
                                  dependencies: deps)
