library_sources += files(
  'backend.c',
  'bwrap.c',
  'cgroup.c',
  'container.c',
  'engine.c',
  'guest.c',
  'handover.c',
  'identity.c',
  'keeper.c',
  'mounts.c',
  'native.c',
  'obstacles.c',
  'order.c',
  'private.c',
)
supervisor_sources = files('main.c')
