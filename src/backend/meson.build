library_sources += files(
  'backend.c',
  'cgroup.c',
  'identity.c',
  'keeper.c',
  'mounts.c',
  'native.c',
  'obstacles.c',
  'order.c',
  'private.c',
)
supervisor_sources = files('main.c')
