units = get_option('prefix') / 'lib/systemd/system'
install_data('ringside-collect', install_dir: get_option('bindir'))
install_data('systemd/ringside-collect@.timer', install_dir: units)
configure_file(input: 'systemd/ringside-collect@.service.in', output: 'ringside-collect@.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')}, install_dir: units)
