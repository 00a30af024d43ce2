# A statically linked library looks for its helpers beside the program.
loader = helpers['cloche-image']
helper = executable('cloche-image', loader['sources'], dependencies: [internal, loader['dependencies']])

program = executable(
  'test-images',
  'test_images.c',
  dependencies: [internal, cmocka],
  link_args: shortage_arguments,
)
test('images', program, suite: 'images', timeout: 120, depends: helper)
