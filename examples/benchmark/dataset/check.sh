#!/bin/sh
# Accepts a dataset that has numbers, and nothing but numbers.
test -s "$1/numbers.txt" && ! grep -vxE '[0-9]+' "$1/numbers.txt"
