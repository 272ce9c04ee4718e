units = get_option('prefix') / 'lib/systemd/system'
install_data('ringside-collect', 'ringside-push', install_dir: get_option('bindir'))
install_data('systemd/ringside-collect@.timer', 'systemd/ringside-prometheus.timer', 'systemd/ringside-push.timer',
  install_dir: units)
foreach name : ['ringsided', 'ringside-collect@', 'ringside-prometheus', 'ringside-push']
  configure_file(input: 'systemd' / name + '.service.in', output: name + '.service',
    configuration: {'bindir': get_option('prefix') / get_option('bindir')}, install_dir: units)
endforeach
install_data('systemd/ringside.sysusers', rename: 'ringside.conf', install_dir: get_option('prefix') / 'lib/sysusers.d')
install_data('prometheus/ringside.rules.yml', install_dir: get_option('datadir') / 'ringside')

# The pages keep their places relative to each other, so that their links work.
doc = get_option('datadir') / 'doc/ringside'
install_data('../README.md', '../CHANGELOG.md', install_dir: doc)
install_subdir('../docs', install_dir: doc)
install_subdir('ci', install_dir: doc / 'packaging')
install_data('ringsided.conf', install_dir: doc / 'packaging')

# ringsided reads its config from /etc, whatever the prefix. One that is already there is the administrator's.
if get_option('prefix') / get_option('sysconfdir') == '/etc'
  meson.add_install_script('sh', '-c', 'test -e "$DESTDIR$2" || install -D -m 644 "$1" "$DESTDIR$2"', 'sh',
    files('ringsided.conf'), '/etc/ringside/ringsided.conf')
endif

subdir('completions')
subdir('man')
