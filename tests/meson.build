cmocka = dependency('cmocka', required: get_option('tests'))

# Each C file in unit/ and helpers/ is a program; pytest finds and runs them.
if cmocka.found()
  unit_main = static_library('unit_main', 'unit_main.c', dependencies: [libsonde_dep, cmocka])
  foreach folder : ['unit', 'helpers']
    foreach file : run_command(list_files, folder, '*.c', check: true).stdout().split()
      executable(file.substring(0, -2), folder / file, dependencies: [libsonde_dep, cmocka],
                 link_with: unit_main, c_args: '-Wno-unused-parameter', build_by_default: true)
    endforeach
  endforeach
endif

if get_option('fuzzers')
  foreach file : run_command(list_files, 'fuzz', '*.c', check: true).stdout().split()
    executable(file.substring(0, -2), 'fuzz' / file, dependencies: libsonde_dep,
               link_args: '-fsanitize=fuzzer')
  endforeach
endif
