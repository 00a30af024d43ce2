library_sources += files(
  'account.c',
  'backend.c',
  'cgroup.c',
  'covers.c',
  'engine/bwrap.c',
  'engine/container.c',
  'engine/engine.c',
  'engine/guest.c',
  'engine/handover.c',
  'keeper.c',
  'mounts.c',
  'native.c',
  'obstacles.c',
  'order.c',
  'private.c',
  'table.c',
)
supervisor_sources = files('main.c')
