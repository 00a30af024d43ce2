# The static library for users: one object, in which all that is not in cloche.h is local.
merged = custom_target(
  input: archive,
  output: 'merged.o',
  command: [compiler.cmd_array(), '-r', '-nostdlib', '-Wl,--whole-archive', '@INPUT@', '-o', '@OUTPUT@'],
)
sealed = custom_target(
  input: merged,
  output: 'cloche.o',
  command: [find_program('objcopy'), '--localize-hidden', '@INPUT@', '@OUTPUT@'],
)
custom_target(
  'static-library',
  input: sealed,
  output: 'libcloche.a',
  command: [find_program('ar'), 'rcsD', '@OUTPUT@', '@INPUT@'],
  install: true,
  install_dir: get_option('libdir'),
)

# With Requires.private, even users of the shared library would need those libraries' headers.
import('pkgconfig').generate(
  name: 'cloche',
  description: 'Launch workers that inherit nothing and leak nothing',
  libraries: ['-L${libdir}', '-lcloche'],
  libraries_private: ['-ljansson', '-lnettle', '-lsodium', '-lz', '-lm', '-pthread'],
)

# Not in /etc/apparmor.d, where it would keep an older AppArmor from starting.
configure_file(
  input: 'apparmor.in',
  output: 'apparmor-profile',
  configuration: {
    'PROGRAM': get_option('prefix') / get_option('bindir') / 'cloche',
    'SUPERVISOR': get_option('prefix') / helper_directory / 'cloche-supervisor',
  },
  install_dir: get_option('datadir') / 'cloche',
)
