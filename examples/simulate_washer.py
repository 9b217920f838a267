"""python examples/simulate_washer.py FILE writes a day of a washing machine's power as CSV."""

import sys
from datetime import UTC, datetime, timedelta

import numpy as np

# Minutes, mean watts and their deviation.
CYCLE = [
    (200, 0.4, 0.1),
    (6, 70, 25),
    (18, 2050, 60),
    (45, 90, 35),
    (6, 2050, 60),
    (35, 110, 40),
    (50, 0.4, 0.1),
]

random, moment = np.random.default_rng(0), datetime(2026, 3, 1, tzinfo=UTC)
with open(sys.argv[1], "w") as file:
    print("time,stream,power", file=file)
    for minutes, mean, deviation in CYCLE * 4:
        pace = 120 if mean < 1 else 10  # a plug says little while nothing changes
        for _ in range(minutes * 60 // pace):
            moment += timedelta(seconds=pace)
            print(f"{moment.isoformat()},plug,{abs(random.normal(mean, deviation)):.1f}", file=file)
