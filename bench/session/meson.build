executable('round-trip', 'round_trip.c', dependencies: [public, internal])
