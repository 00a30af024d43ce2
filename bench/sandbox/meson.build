executable('cheap-calls', 'cheap_calls.c', dependencies: dependency('libseccomp'))
