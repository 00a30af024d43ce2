foreach shell, path : {
  'bash': ['bash-completion/completions', 'cloche'],
  'zsh': ['zsh/site-functions', '_cloche'],
  'fish': ['fish/vendor_completions.d', 'cloche.fish'],
}
  custom_target(
    shell + '-completion',
    input: 'cloche.@0@.in'.format(shell),
    output: path[1],
    command: generate,
    capture: true,
    install: true,
    install_dir: get_option('datadir') / path[0],
  )
endforeach
