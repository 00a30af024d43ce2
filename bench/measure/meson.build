executable('subject', 'subject.c', dependencies: [public, internal])
