# For ../shortage.h.
shortage_arguments = ['-Wl,--wrap=malloc,--wrap=calloc,--wrap=strndup,--wrap=realpath,--wrap=tsearch']

foreach name : ['env_file', 'looks', 'sources', 'store']
  program = executable(
    'test-' + name,
    'test_@0@.c'.format(name),
    dependencies: [internal, cmocka],
    link_args: name == 'sources' ? shortage_arguments : [],
  )
  test(name, program, suite: 'secret')
endforeach
