"""The public recordings as data frames."""

import numpy as np
import pandas as pd

from streamhmm.tables.dataset import load_for
from streamhmm.tables.frames import frames_of
from tests.support.models import recording


def split(name):
    """The frames to train and to test on, and their column of labels."""
    if name == "occupancy":
        files = (recording(f"occupancy/data{part}.txt") for part in ("training", "test"))
        return *map(pd.read_csv, files), "Occupancy"
    if name == "room":
        frame = pd.read_csv(recording("room/Occupancy_Estimation.csv"))
        trains = frame["Date"].between("2017/12/23", "2017/12/26")
        return frame[trains], frame[~trains], "Room_Occupancy_Count"
    files = (recording(f"{name}/{part}.parquet") for part in ("train", "test"))
    return *map(pd.read_parquet, files), "label"


def steps_of(model, frame, labels):
    """The steps, their true states, and the sequences' lengths."""
    data = load_for(model, frames_of(frame, model.features, labels, None))
    positions, names = data.labels
    truth = np.array([*map(model.states.index, names), -1])[positions]
    return data, truth, np.diff([*np.flatnonzero(data.begins), len(truth)])
