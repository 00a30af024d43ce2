test(
  'redact-vectors',
  executable('redact-vectors', 'vectors.c', dependencies: [internal, cmocka]),
  args: files('vectors.json'),
)
