# tests/session runs it, from a place where an ordinary user can reach the supervisor.
executable('test-session', 'test_session.c', dependencies: [public, internal, cmocka])
