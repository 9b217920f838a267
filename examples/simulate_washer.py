"""python examples/simulate_washer.py FILE writes six washes of a machine's power as CSV."""

import random
import sys
from datetime import UTC, datetime, timedelta

# Usual minutes, mean watts and their deviation.
OFF = (70, 0.4, 0.1)
WASH = [
    (4, 70, 15),  # filling
    (6, 0.4, 0.1),  # soaking, which looks just like being off
    (14, 2050, 60),  # heating
    (20, 110, 25),  # washing
    (2, 0.4, 0.1),  # a pause
    (10, 90, 20),  # rinsing
    (4, 0.4, 0.1),  # another
    (8, 450, 40),  # spinning
]

random.seed(0)
moment = datetime(2026, 3, 1, tzinfo=UTC)
with open(sys.argv[1], "w") as file:
    print("time,stream,power", file=file)
    for minutes, mean, deviation in [OFF, *[*WASH, OFF] * 6]:
        end = moment + timedelta(minutes=minutes * random.uniform(0.85, 1.15))
        pace = 60 if mean < 1 else 10  # a plug says little while nothing changes
        while moment < end:
            print(f"{moment.isoformat()},plug,{abs(random.gauss(mean, deviation)):.1f}", file=file)
            moment += timedelta(seconds=pace)
