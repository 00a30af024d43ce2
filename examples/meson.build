executable('example-launch', 'launch.c', dependencies: public)
