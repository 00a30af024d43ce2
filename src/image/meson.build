helpers += {
  'cloche-image': {
    'sources': files('archive.c', 'layer.c', 'main.c', 'manifest.c', 'platform.c', 'report.c', 'root.c', 'whiteout.c'),
    'dependencies': [dependency('libarchive'), dependency('zlib')],
  },
}
