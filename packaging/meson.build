data = get_option('datadir')
install_subdir('../docs', install_dir: data / 'doc/sonde', strip_directory: true)
install_data('../LICENSE', '../CHANGELOG.md', install_dir: data / 'doc/sonde')

# The manual pages and the completion come from the program's own --help, so it must run here.
installed = [sonde]
if not meson.is_cross_build() and get_option('b_sanitize') == 'none'
  outputs = ['sonde', '_sonde', 'sonde.1']
  folders = [data / 'bash-completion/completions', data / 'zsh/site-functions',
             get_option('mandir') / 'man1']
  foreach path : run_command(list_files, '../src/cli', './cmd_*.c', check: true).stdout().split()
    outputs += 'sonde-@0@.1'.format(path.substring(4, -2))
    folders += get_option('mandir') / 'man1'
  endforeach
  installed += custom_target(
    'manual', input: 'generate.py', output: outputs, install: true, install_dir: folders,
    depend_files: ['completion.bash.in', 'completion.zsh.in', 'completion.py',
                   'help_text.py', 'manual_pages.py'],
    command: [find_program('python3'), '-B', '@INPUT@', sonde, meson.project_version(), '@OUTDIR@'])
endif
alias_target('installed-files', installed)
