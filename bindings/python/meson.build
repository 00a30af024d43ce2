python = import('python').find_installation(pure: false)
python.install_sources(
  'cloche/__init__.py',
  'cloche/_capture.py',
  'cloche/_errors.py',
  'cloche/_launchers.py',
  'cloche/_library.py',
  'cloche/_options.py',
  'cloche/_redactor.py',
  'cloche/_result.py',
  'cloche/_session.py',
  'cloche/_spec.py',
  'cloche/_stages.py',
  'cloche/_waiting.py',
  'cloche/_worker.py',
  'cloche/py.typed',
  subdir: 'cloche',
)

# A wheel can hold no links, so this copy has no version in its name.
shared_library(
  'cloche',
  link_whole: archive,
  dependencies: libraries,
  install: true,
  install_dir: helper_directory,
)
