import sys
from pathlib import Path

print(sum(map(int, Path(sys.argv[1]).read_text().split())))
