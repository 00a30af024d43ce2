foreach name : ['canonical', 'digest', 'remove_tree']
  program = executable(
    'test-' + name,
    'test_@0@.c'.format(name),
    dependencies: [internal, cmocka],
    link_args: shortage_arguments,
  )
  test(name, program, suite: 'digest')
endforeach

# For tests/digest.
executable('print-canonical', 'print_canonical.c', dependencies: internal)
executable('print-digest', 'print_digest.c', dependencies: internal)
