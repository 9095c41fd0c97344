"""From a requirement and an admitted run to figures. It sees no raw file and no other run.

`measure.measure_requirement` is the one path: choose readings, give each a subject, leave out the
warm-up, apply the statistic, and let each figure inherit the doubts that overlap it.
"""
