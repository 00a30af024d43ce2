hyperscan = dependency('libhs', required: false)
if hyperscan.found()
  executable('redact-library', 'library.c', dependencies: [internal, hyperscan])
endif
