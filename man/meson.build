generate = [find_program('generate.py'), programs['cloche'], '@INPUT@']

custom_target(
  input: 'cloche.1.in',
  output: 'cloche.1',
  command: generate,
  capture: true,
  install: true,
  install_dir: get_option('mandir') / 'man1',
)
install_man('cloche.3')
