seccomp = dependency('libseccomp', required: false)
if seccomp.found()
  executable('cheap-calls', 'cheap_calls.c', dependencies: seccomp)
endif
