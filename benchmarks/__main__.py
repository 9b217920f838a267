"""python -m benchmarks [SECTION ...] prints the tables of docs/performance.md."""

import sys

from benchmarks import commands, durability, history, library, processor, quality, service, writes

_OTHERS = (
    quality.quality,
    commands.files,
    commands.startup,
    service.service,
    processor.processor,
    durability.memory,
    durability.durability,
    durability.brokers,
    writes.writes,
    history.history,
)
SECTIONS = library.SECTIONS | {section.__name__: section for section in _OTHERS}

for name in sys.argv[1:] or SECTIONS:
    if name not in SECTIONS:
        sys.exit(f"no section {name}; use {', '.join(SECTIONS)}")
    SECTIONS[name]()
